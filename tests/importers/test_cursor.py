import re

from smithd.formats import PARENT_AGENT

from .logs import cursor
from .reading import History, write


def test_only_what_was_said_and_done_is_kept(imported):
    history = imported(cursor, *cursor.example())
    assert history.texts(role="user") == ["label the marmalade", "again", "again"]
    assert history.texts(role="assistant", kind="message") == ["Looking.", "Labelled."]
    assert history.texts(role="system", success=False) == ["Out of credit."]
    assert [call.paths for call in history.traces(action="edit")] == [["jar.py"]]


def test_a_renamed_file_keeps_its_id_as_it_grows(imported):
    short = imported(cursor, *cursor.example()[:1], name="a.jsonl")
    assert short.sessions.keys() == imported(cursor, *cursor.example(), name="b.jsonl").sessions.keys()


def test_a_subagent_belongs_to_its_parent(imported):
    name = f"gone-kiln/agent-transcripts/{cursor.SESSION}/subagents/helper.jsonl"
    history = imported(cursor, *cursor.example(), name=name)
    session = history.sessions[f"{cursor.SESSION}/helper"]
    assert (session.parent, session.cwd, session.project) == (cursor.SESSION, None, "gone-kiln")
    assert {trace.name for trace in history.traces(role="user")} == {PARENT_AGENT}


def test_the_folder_is_recovered_from_the_slug_and_only_transcripts_are_looked_at(tmp_path):
    (folder := tmp_path / "my-jam" / "v1.2").mkdir(parents=True)
    slug = re.sub(r"[\W_]+", "-", str(folder)).strip("-")
    project = tmp_path / ".cursor/projects" / slug
    log = write(project / "agent-transcripts" / cursor.FILE_NAME, cursor.example())
    assert History().read(cursor.FORMAT, log).sessions[cursor.SESSION].cwd == str(folder)
    locations = cursor.FORMAT.locations({"HOME": str(tmp_path)})
    assert log.parent in locations
    assert not any(project.is_relative_to(location) for location in locations)
