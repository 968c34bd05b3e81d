"""A chat that remembers after a restart. Each run is a new session, in your own store.

    python examples/chat.py "My staging server is called heron."
    python examples/chat.py "What is my staging server called?"

Set SMITH_HOME to try it on another store.
"""

import sys

from smithd import AgentHistory, SmartAgent


def model(messages: list[dict[str, str]]) -> str:
    """Stands in for a language model: it repeats the first line that it was reminded of."""
    recalled = [line[2:] for line in messages[0]["content"].splitlines() if line.startswith("> ")]
    return f"I remember: {recalled[0]}" if messages[0]["role"] == "system" else "Noted."


with AgentHistory(user="example") as history, SmartAgent(model, history) as agent:
    for message in sys.argv[1:] or sys.stdin:
        print(agent.chat(message.strip()), flush=True)
