"""`make test-agents` runs these with the real agents. Without it they are skipped."""

import os
import threading

import pytest
from repositories import repository

from .mock_model import NEW, Model


@pytest.fixture(scope="session", autouse=True)
def model():
    if not os.environ.get("SMITH_TEST_AGENTS"):
        pytest.skip("`make test-agents` installs the real agents")
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


@pytest.fixture
def project(home):
    return repository(home / "kiln", "kiln", commit=True)


@pytest.fixture(scope="session")
def logs_of(model, tmp_path_factory):
    """The logs of a session that an agent has had in a home of its own."""
    made = {}

    def logs(kind):
        if kind not in made:
            home = tmp_path_factory.mktemp(kind.name)
            kind(home, model).converse(repository(home / "kiln", commit=True))
            made[kind] = home / kind.logs
        return made[kind]

    return logs


@pytest.fixture
def resume(smith):
    """Start an agent as `smith resume` would, with a new prompt. Return the request that the model got."""

    def run(agent, *arguments, cwd=None):
        env = agent.env | {"SMITH_HOME": str(agent.home / ".smith")}
        way = smith("resume", *arguments, "--json", env=env, cwd=cwd or agent.home).json
        return agent.ask(NEW, way["argv"], way["folder"], way["env"])

    return run
