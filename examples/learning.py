"""An agent that fails, learns, and after a restart does not fail that way again. Run it twice:

    python examples/learning.py
    python examples/learning.py

It keeps its memories in your own store; set SMITH_HOME to try it on another.
`smith memory --agent learner` shows them, and `smith memory clear --agent learner` makes it forget.
"""

import tempfile
from pathlib import Path

from smithd import Client, Episode

AGENT, TASK = "learner", "Read the supplier's price list"


def encodings_to_try(smith: Client) -> list[str]:
    """Stands in for a model's plan: the usual guesses, but first what has worked before."""
    worked = []
    for hit in smith.memory.context("supplier price list", agent=AGENT):
        if isinstance(hit.memory, Episode):
            for lesson in hit.memory.lessons:
                print(f"Remembered: {lesson}")
            worked += [action.parameters["encoding"] for action in hit.memory.actions if action.success]
    return list(dict.fromkeys([*worked, "utf-8", "utf-16"]))


def read_prices(smith: Client, path: Path) -> None:
    for encoding in encodings_to_try(smith):
        parameters = {"encoding": encoding}
        try:
            rows = path.read_text(encoding).splitlines()
        except UnicodeError as error:
            print(f"Failed with {encoding}.")
            smith.working.act(TASK, "read", parameters, str(error), success=False, agent=AGENT)
        else:
            print(f"Read {len(rows)} prices with {encoding}.")
            smith.working.act(TASK, "read", parameters, f"{len(rows)} rows", agent=AGENT)
            smith.working.finish(TASK, "success", agent=AGENT)
            return
    smith.working.finish(TASK, "failure", agent=AGENT)


with Client() as smith, tempfile.TemporaryDirectory() as folder:
    prices = Path(folder, "prices.csv")
    prices.write_text("café,3.20\ncrème brûlée,6.50\n", "utf-16")
    read_prices(smith, prices)
