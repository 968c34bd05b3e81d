import pytest

from smithd.formats import installed_formats
from smithd.resuming.homes import variables_for


@pytest.mark.parametrize(
    ("place", "moved"), [(".gemini/tmp", ""), (".cache/.gemini/tmp", ""), ("work/.gemini/tmp", "work")]
)
def test_only_a_moved_home_needs_its_variable(home, place, moved):
    (folder := home / place).mkdir(parents=True)
    found = variables_for(installed_formats()["gemini-cli"], f"{folder}/kiln/chats/a.jsonl", [str(folder)])
    assert found == ({"GEMINI_CLI_HOME": str(home / moved)} if moved else {})
