import pytest

from .reading import History, write


@pytest.fixture
def imported(tmp_path):
    """Imports lines in the format of a module under logs/."""

    def run(log, *lines, name=None):
        return History().read(log.FORMAT, write(tmp_path / (name or log.FILE_NAME), lines))

    return run
