"""What Gemini CLI, OpenCode and pi each need of a log that smith writes."""

import json
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest
from smithd.importers import gemini_cli, opencode, pi
from support import write

from smithd.errors import UnavailableError
from smithd.formats import Called, Conversation, Said
from smithd.model import Session

from .logs import opencode as opencode_logs

NOW = datetime(2026, 3, 1, 10, tzinfo=UTC)
THEN = NOW - timedelta(days=90)
ROOT = "/src/My_Kiln"
ASKED = Said("user", "why?", THEN)
RAN = Called(id="a", name="shell", arguments={}, command="make", output="done", time=THEN)


def written(module, home, *steps, folder=ROOT, **variables):
    talk = Conversation(id="0123abcd-ef", folder=folder, title=None, steps=[*steps] or [ASKED], now=NOW)
    return module.FORMAT.writer.write(talk, {"HOME": str(home), **variables})


def lines(log):
    return [json.loads(line) for line in log.data.splitlines()]


def listing(projects):
    return {"projects.json": json.dumps({"projects": projects})}


HASHED = sha256(ROOT.encode()).hexdigest()


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({}, "my-kiln"),
        ({"projects.json": "{"}, "my-kiln"),
        (listing({ROOT: "oven"}), "oven"),
        ({"history/oven/.project_root": ROOT}, "oven"),
        (listing({"/other": "my-kiln"}) | {"tmp/my-kiln-1/.project_root": "/third"}, "my-kiln-2"),
        (listing({ROOT: "oven"}) | {"tmp/oven/.project_root": "/other"}, "my-kiln"),
        ({f"tmp/{HASHED}/logs.json": "[]"}, HASHED),
        ({f"tmp/{HASHED}/logs.json": "[]", "tmp/my-kiln/.project_root": ROOT}, "my-kiln"),
    ],
)
def test_a_gemini_chat_goes_where_the_program_will_look(files, name, tmp_path):
    for path, text in files.items():
        write(tmp_path / ".gemini" / path, text)
    assert written(gemini_cli, tmp_path).path.parent == tmp_path / ".gemini/tmp" / name / "chats"


def test_gemini_knows_a_linked_folder_by_its_real_name(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "kiln")
    assert written(gemini_cli, tmp_path, folder=str(tmp_path / "link")).path.parts[-3] == "kiln"


def test_gemini_is_sent_a_prompt_that_looks_like_its_own_command(tmp_path):
    header, prompt = lines(written(gemini_cli, tmp_path, Said("user", "/etc/hosts is gone", THEN)))
    assert prompt["content"] == [{"text": "[The user wrote:]\n/etc/hosts is gone"}]
    assert prompt["displayContent"] == [{"text": "/etc/hosts is gone"}]
    assert datetime.fromisoformat(header["lastUpdated"]) == NOW


def test_no_gemini_prompt_follows_a_result_directly(tmp_path):
    _, *messages = lines(written(gemini_cli, tmp_path, ASKED, RAN, RAN, ASKED, RAN))
    kinds = ["call" if "toolCalls" in each else each["type"] for each in messages]
    assert kinds == ["user", "call", "call", "gemini", "user", "call", "gemini"]


def test_opencode_sorts_the_steps_into_their_order_whatever_their_times(tmp_path):
    steps = ASKED, RAN, Said("assistant", "Made.", THEN - timedelta(hours=1)), ASKED
    infos = [each["info"] for each in json.loads(written(opencode, tmp_path, *steps).data)["messages"]]
    assert infos == sorted(infos, key=lambda x: (x["time"]["created"], x["id"]))
    assert infos == sorted(infos, key=lambda x: x["id"])


def test_opencode_has_a_session_only_while_its_database_does(tmp_path):
    def is_logged(id, log):
        fields = dict.fromkeys(Session.__struct_fields__) | {"id": id, "log": str(log)}
        return opencode.FORMAT.writer.is_logged(Session(**fields))

    database, file = tmp_path / "opencode.db", tmp_path / "storage/session/global/ses_2.json"
    assert is_logged("ses_2", file)
    database.write_bytes(opencode_logs.database((opencode_logs.session("ses_1"), [])))
    assert is_logged("ses_1", database)
    assert not is_logged("ses_2", database) and not is_logged("ses_2", file)
    database.write_bytes(database.read_bytes()[:100] + b"\xff" * 8000)
    with pytest.raises(UnavailableError, match="cannot read"):
        is_logged("ses_1", database)


def test_a_pi_session_goes_where_the_program_lists_it(tmp_path):
    assert written(pi, tmp_path).path.parent == tmp_path / ".pi/agent/sessions/--src-My_Kiln--"
    log = written(pi, tmp_path, PI_CODING_AGENT_SESSION_DIR="~/talks")
    assert (log.path.parent, log.arguments) == (tmp_path / "talks", ["--session", str(log.path)])
