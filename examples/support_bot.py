"""A support bot for many users: `python support_bot.py USER`. It needs the `openai` library.

OPENAI_API_KEY, OPENAI_BASE_URL and MODEL say which model answers.
"""

import json
import os
import sys

from openai import OpenAI

from smithd import AgentHistory, Reply, SmartAgent, Usage

MODEL = os.environ.get("MODEL", "gpt-5-mini")
NOTING = """Note what the customer says about themselves, as a JSON object. Use these keys where they fit:
name, city, language, plan. Leave out what they do not say."""

openai = OpenAI()


def model(messages):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    with openai.chat.completions.create(model=MODEL, messages=messages, **options) as chunks:
        for chunk in chunks:
            yield from (choice.delta.content for choice in chunk.choices)
            if used := chunk.usage:
                yield Reply("", Usage(used.prompt_tokens, used.completion_tokens), model=chunk.model)


def facts_in(text):
    messages = [{"role": "system", "content": NOTING}, {"role": "user", "content": text}]
    reply = openai.chat.completions.create(
        model=MODEL, messages=messages, response_format={"type": "json_object"}
    )
    return {key: str(value) for key, value in json.loads(reply.choices[0].message.content).items() if value}


def main(user):
    # The user's name keeps all that is stored and recalled apart from other users'.
    with (
        AgentHistory(user=user) as history,
        SmartAgent(model, history, system="You are a shop's support.") as bot,
    ):
        history.client.facts.add("Refunds take five working days.", key="refunds", shared=True)
        for text in filter(None, map(str.strip, sys.stdin)):
            for key, value in facts_in(text).items():
                history.remember(value, key=key, pinned=True)  # A correction replaces the old value.
            for piece in bot.stream(text):
                print(piece, end="", flush=True)
            print()


if __name__ == "__main__":
    main(*sys.argv[1:])
