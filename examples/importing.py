"""Import an old agentsmith log, go on with its session, and export that."""

import json
import tempfile
from pathlib import Path

from smithd import AgentHistory, Client

OLD_TURNS = [("user", "Where do the backups go?"), ("assistant", "To the bucket in Oslo, every night.")]

with tempfile.TemporaryDirectory() as folder, Client.temporary() as smith:
    log = Path(folder, "old.jsonl")
    with log.open("w") as file:
        for number, (role, content) in enumerate(OLD_TURNS):
            line = {"id": f"t{number}", "session_id": "backups", "role": role, "content": content}
            print(json.dumps(line | {"created_at": f"2025-11-17T10:00:0{number}Z"}), file=file)

    history = AgentHistory("backups", client=smith)
    print(f"Imported {history.import_jsonl(log).traces} traces.")
    print(f"Imported {history.import_jsonl(log).traces} traces the second time.")
    print("Found:", history.search("bucket")[0].snippet)

    history.log_turn("user", "Keep them for a year.")
    print(f"Exported {history.export_jsonl(Path(folder, 'new.jsonl'))} traces.")
