"""The secrets that release 0.1.0 left in the tasks on a hub."""

import sqlite3
from contextlib import closing

from smithd.client import launch

TOKEN = "gh" + "p_" + "a1B2" * 9


def test_the_first_start_masks_them_for_all_machines(machine):
    upgraded, other = machine(), machine()
    upgraded.tasks.once("log in", lambda: {"exit_code": 0, "stdout": TOKEN, "stderr": ""})
    assert other.tasks.get("log in").result["stdout"] == TOKEN
    launch.stop(upgraded.places)
    with closing(sqlite3.connect(upgraded.places.database, isolation_level=None)) as db:
        db.execute("DELETE FROM state WHERE name = 'tasks_masked'")
    for each in (upgraded, other):
        assert each.tasks.get("log in").result["stdout"] == "[masked:github-token]"
