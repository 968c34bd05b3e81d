"""A user's pinned facts, which go into every prompt."""

import apsw

from smithd import quoting
from smithd.text import printable

_HEADING = "[pinned facts, which hold now, whatever was said before]"
_PINNED = """
    SELECT id, record ->> 'key', record ->> 'text' FROM memories INDEXED BY memories_that_are_pinned
    WHERE json_extract(record, '$.pinned') AND superseded_by IS NULL
        AND (user IS nullif(?1, '') OR user IS NULL AND record ->> 'shared')
        AND coalesce(agent = ?2, 1) AND coalesce(project = ?3, 1)
    ORDER BY user IS NULL, importance DESC, created_at DESC"""


def profile_of(
    db: apsw.Connection, user: str | None, agent: str | None, project: str | None, budget: int
) -> tuple[str, list[str]]:
    """The record of as many whole facts as fit, the user's own and the important first; and their ids."""
    lines, ids, room = [], [], budget - len(quoting.record([_HEADING], [""]))
    for id, key, text in db.execute(_PINNED, (user, agent, project)):
        # On one line, or a value could pass for a fact of another key.
        line = " ".join(printable(f"{key}: {text}" if key else text).split())
        if (size := len(quoting.quote(line)) + 1) <= room:
            lines.append(line)
            ids.append(id)
            room -= size
    return quoting.record([_HEADING], ["\n".join(lines)] if lines else []), ids
