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
