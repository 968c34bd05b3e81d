-- A framework reads its items from `parts`, so the rest of their traces needs no secrets.
-- The index already has the words of `masked`. A shell call's content begins with its command.
UPDATE entries SET content = masked, command = iif(instr(masked, command) OR command IS NULL, command, masked)
WHERE masked NOT NULL AND json_valid(parts)
    AND parts ->> '$[#-1].type' IN ('openai_agents', 'pydantic_ai', 'langgraph');
