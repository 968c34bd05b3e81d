-- A profile is read with every message of a chat.
CREATE INDEX memories_that_are_pinned ON memories (user) WHERE json_extract(record, '$.pinned');
