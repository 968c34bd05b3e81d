"""Which working memory is a claimed task's own. When unsure it is not, and so it stays."""

import apsw

from smithd.daemon.store.projects import find_project
from smithd.daemon.store.values import AMONG, to_json
from smithd.daemon.tasks import keys, rows, titles
from smithd.protocol.memory import Working
from smithd.protocol.tasks import CHECKOUT_PREFIX, DEFAULT_NAMESPACE, Task


def is_own(db: apsw.Connection, task: Task, working: Working) -> bool:
    if task.key not in _keys(working) or titles.normalized(task.title or task.key) != titles.normalized(
        working.task
    ):
        return False
    query = "SELECT user, project FROM sessions WHERE id = ?"
    session = db.execute(query, (task.session,)).get if task.session else (None, None)
    if session is None or session[0] != working.user:
        return False
    if not (task.owner == working.agent if working.agent else _began_under(task, working)):
        return False
    if task.namespace.startswith((CHECKOUT_PREFIX, "project:")):
        return bool(working.project and task.namespace in find_project(db, working.project).namespaces)
    # Another namespace may stand for anybody, so the memory must name its agent or its user.
    if task.namespace != DEFAULT_NAMESPACE and not (working.agent or working.user):
        return False
    if working.project and session[1]:
        project = find_project(db, working.project)
        return session[1] in project.names and task.session not in project.strangers
    return not working.project and not session[1]


def claimed_until(db: apsw.Connection, working: Working, now: int) -> int | None:
    """The end of a live lease on its task, which shows that the work goes on."""
    condition = f"""namespace IN (SELECT name FROM namespaces) AND key {AMONG}
        AND +status = 'pending' AND +ends_at > ?"""
    held = rows.select(db, condition, (to_json(_keys(working)), now))
    return max((row.ends_at or 0 for row in held if is_own(db, row.task(now), working)), default=None)


def _keys(working: Working) -> list[str]:
    """Tasks of one title that were given other keys are other tasks."""
    if working.task_digest:
        return [working.task_digest]
    return [working.task, *keys.spellings(working.task, None if working.task.strip() else "")]


def _began_under(task: Task, working: Working) -> bool:
    """One of no agent may be anybody's, unless it began under this claim or one that a crash cut off."""
    return working.created_at >= task.claimed_at or any(
        one.status == "lapsed" and one.claimed_at <= working.created_at <= one.ended_at
        for one in task.earlier
    )
