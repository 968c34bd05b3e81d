"""A made-up home-made log."""

from smithd.importers.jsonl import FORMAT as FORMAT

FILE_NAME = "bot.jsonl"


def example():
    return [
        {"Speaker": "Human", "Text": "marmalade?", "ts": 1772359200, "chat_id": "jam", "mood": "keen"},
        {"Speaker": "Bot", "Text": "Oranges.", "ts": 1772359205, "chat_id": "jam"},
        {"Speaker": "Human", "Text": "And toast?", "ts": 1772359260, "chat_id": 7},
        {"Speaker": "Bot", "Text": "Bread.", "ts": 1772359265, "chat_id": 7},
    ]


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "stray": "its records have no types",
}
TOKENS = (1200, 30, 0, 0)
REPEATS_ARE_NEWS = "without ids, a line that comes twice may have been said twice"


def hard_case():
    def line(second, role, text, **more):
        return {
            "session": "jam-1",
            "time": f"2026-03-01T10:00:{second:02}Z",
            "role": role,
            "text": text,
        } | more

    usage = {"inputTokens": "1200", "outputTokens": 30.0}
    first = [
        line(1, "user", "typed1", title="title1", cwd="/src/folder1"),
        line(2, "assistant", "<think>thought1</think>\nseen1", usage=usage),
    ]
    later = [line(3, "user", "typed2", title="title2"), line(4, "assistant", "Yes.")]
    return [{FILE_NAME: first}, {FILE_NAME: first + first + later}]
