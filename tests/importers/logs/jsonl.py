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
