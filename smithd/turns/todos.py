"""An agent's to-do list, from the calls that change it."""

import re
from collections.abc import Iterable

from msgspec import Struct

from smithd.model import JsonObject
from smithd.text import one_line
from smithd.turns.pairing import Pair

TEXT_WIDTH = 160

_CLOSED = {"cancelled", "completed", "deleted", "done"}


class Todo(Struct, array_like=True):
    """An empty text or status leaves the item's as it was."""

    id: str
    text: str
    status: str


class Plan(Struct, array_like=True):
    """A change to the list. One that is `whole` replaces it."""

    todos: list[Todo]
    whole: bool = False


def plan_of(pair: Pair) -> Plan:
    given = pair.arguments
    whole = given.get("todos", given.get("plan"))
    if isinstance(whole, list):
        return Plan([_todo(str(n), todo) for n, todo in enumerate(whole) if isinstance(todo, dict)], True)
    if "taskId" in given:
        return Plan([_todo(f"#{given['taskId']}", given | {"description": None})])
    number = re.search(r"#\d+", pair.output)
    return Plan([_todo(number[0] if number else pair.call.id, given)] if "subject" in given else [])


def _todo(id: str, given: JsonObject) -> Todo:
    texts = (given.get(key) for key in ("content", "step", "subject", "description"))
    text = next((one_line(text, TEXT_WIDTH) for text in texts if isinstance(text, str)), "")
    return Todo(id, text, str(given.get("status") or ""))


def still_open(plans: Iterable[Plan]) -> list[str]:
    items: dict[str, Todo] = {}
    for plan in plans:
        items = {} if plan.whole else items
        for todo in plan.todos:
            old = items.get(todo.id, todo)
            items[todo.id] = Todo(todo.id, todo.text or old.text, todo.status or old.status)
    return [
        f"{todo.text} (in progress)" if todo.status == "in_progress" else todo.text
        for todo in items.values()
        if todo.text and todo.status not in _CLOSED
    ]
