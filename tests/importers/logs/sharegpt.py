"""Made-up ShareGPT conversations."""

from smithd.importers.sharegpt import FORMAT as FORMAT

FILE_NAME = "sharegpt.json"


def conversation(*turns):
    return {"id": "same", "conversations": [{"from": who, "value": text} for who, text in turns]}


def example():
    return [
        conversation(
            ("human", "Any marmalade?"),
            ("function_call", '{"name": "stock", "arguments": {"item": "jars"}}'),
            ("observation", '{"jars": 1}'),
            ("gpt", "One jar."),
        ),
        conversation(("human", "And toast?"), ("gpt", "None left.")),
    ]


LACKS = {
    "other": "its author chooses the roles",
    "undone": "it has no branches",
    "scratch": "it has no place of its own",
    "stray": "its records have no types",
    "title": "it names no session",
    "folder": "it names no folder",
}
TOKENS = (0, 0, 0, 0)
UNDATED = "it is made for training"


def hard_case():
    talk = conversation(("human", "typed1"), ("gpt", "<think>thought1</think>seen1"))
    return [{FILE_NAME: [talk]}, {"copy.json": [talk]}]
