"""Logs and folders that are reached by a link, lie in archives, have moved, or are spelled as on Windows."""

import io
import json
import os
import zipfile

import pytest
from support import claude_line, eventually, write

from smithd.windows import comparable, in_wsl, windows_home

ID = "7c1d2e3f-4a5b-4c6d-8e7f-0123456789ab"


def talk(cwd="/src/shop", session=ID):
    return claude_line(session, "u1", "press the apples", cwd=str(cwd))


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return data.getvalue()


def test_a_zip_in_a_zip_is_read(client, home):
    (path := home / "export.zip").write_bytes(
        zipped(a_html="<p>", b_zip=zipped(c_zip=zipped(d_jsonl=talk())))
    )
    report = client.import_logs([path])
    assert (report.traces, report.errors) == (1, [])


@pytest.mark.parametrize(
    ("inner", "told"),
    [
        (zipped(b_zip=zipped(c_zip=zipped(d_jsonl=talk()))), "a.zip/b.zip/c.zip in it is past smith's limit"),
        (zipped(d_jsonl=talk())[:-30], "a.zip in it is cut off"),
    ],
    ids=["deep", "cut"],
)
def test_an_inner_zip_that_cannot_be_read_is_named_and_costs_no_other(client, home, inner, told):
    (path := home / "export.zip").write_bytes(zipped(a_zip=inner, z_jsonl=talk(session="other")))
    report = client.import_logs([path])
    assert report.traces == 1 and told in report.errors[0].message


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"C:\Users\ada\shop", "/mnt/c/Users/ada/shop"),
        ("d:/src/", "/mnt/d/src"),
        (r"\\?\C:\src", "/mnt/c/src"),
        ("/c:/src", "/mnt/c/src"),
        (r"\\wsl$\Ubuntu\home\ada", "/home/ada"),
        ("//wsl.localhost/Debian/home/ada", "/home/ada"),
        (r"\\server\share", r"\\server\share"),
        ("/src/a:b", "/src/a:b"),
        ("a:b", "a:b"),
    ],
)
def test_a_windows_path_as_wsl_spells_it(path, expected):
    assert in_wsl(path) == expected


def test_only_a_windows_drive_ignores_case():
    assert comparable(r"c:\SRC") == comparable("/mnt/c/src") and comparable("/SRC") != comparable("/src")


@pytest.mark.parametrize(
    "wanted", ["shop", r"C:\Users\ada\shop", "c:/users/ada/shop", "/mnt/c/Users/ada/shop"]
)
def test_a_project_is_found_by_each_spelling(client, home, wanted):
    folders = {"windows": r"C:\Users\ada\shop", "wsl": "/mnt/c/Users/ada/shop", "other": r"C:\Users\ada\blog"}
    client.import_logs(
        [write(home / f"{id}.jsonl", talk(cwd, id).replace("u1", id)) for id, cwd in folders.items()]
    )
    assert {session.id for session in client.sessions.list(project=wanted)} == {"windows", "wsl"}
    assert {hit.session for hit in client.search("project:blog apples")} == {"other"}


def test_a_windows_folder_is_excluded_by_its_wsl_spelling(client, home):
    write(home / ".smith/config.toml", '[import]\nexclude = ["/mnt/c/work"]\n')
    assert client.import_logs([write(home / "a.jsonl", talk(r"C:\work\secret"))]).excluded == 1


def test_under_wsl_the_logs_on_windows_are_found(home, smith):
    windows = home / "mnt/c/Users/ada"
    write(windows / f".claude/projects/C--shop/{ID}.jsonl", talk(r"C:\shop"))
    env = {"WSL_DISTRO_NAME": "Ubuntu", "PATH": f"{os.environ['PATH']}:{windows}/AppData/Local/Programs"}
    assert windows_home(env) == str(windows) and windows_home({"PATH": env["PATH"]}) is None
    assert smith("import", "--json", env=env).json["traces"] == 1


@pytest.fixture
def resumed(home, smith):
    """What Claude Code is started with."""
    write(home / "bin/claude", '#!/bin/sh\necho "$PWD ${CLAUDE_CONFIG_DIR-unset}"\n').chmod(0o755)

    def resumed(**env):
        return smith(
            "resume", ID, env={"PATH": f"{home}/bin:{os.environ['PATH']}"} | env, process=True
        ).stdout.split()

    return resumed


def test_resume_gives_the_agent_the_home_that_has_the_log(home, smith, resumed):
    write(home / f"disk/-shop/{ID}.jsonl", talk(home))
    (home / "work").mkdir()
    (home / "work/projects").symlink_to(home / "disk")
    smith("import", env={"CLAUDE_CONFIG_DIR": f"{home}/work"})
    assert resumed() == resumed(CLAUDE_CONFIG_DIR="/elsewhere") == [str(home), f"{home}/work"]


def test_resume_clears_a_home_that_lacks_the_log(home, smith, resumed):
    write(home / f".claude/projects/-shop/{ID}.jsonl", talk(home))
    smith("import")
    assert resumed(CLAUDE_CONFIG_DIR="/elsewhere")[1] == "unset"


def test_a_folder_of_copies_never_becomes_the_agents_home(home, smith, resumed):
    write(home / f"download/projects/-shop/{ID}.jsonl", talk(home))
    smith("import", "--watch", home / "download/projects")
    assert resumed()[1] == "unset"


def test_resume_follows_a_renamed_folder_but_no_cd(home, smith, resumed):
    (new := home / "cidery").mkdir()
    slug = "".join(c if c.isalnum() else "-" for c in str(new))
    later = [claude_line(ID, f"u{n}", "rack it", n, cwd=str(cwd)) for n, cwd in ((2, new), (3, new / "docs"))]
    write(home / f".claude/projects/{slug}/{ID}.jsonl", talk(home / "orchard"), *later)
    smith("import")
    assert resumed()[0] == str(new)


def test_the_watcher_passes_over_scratch_files_and_sources_tells_of_unknown_records(home, client, smith):
    log = write(home / f".claude/projects/-shop/{ID}.jsonl", talk())
    smith("import")
    output = write(log.with_suffix("") / "tool-results/a.jsonl", '{"role": "user", "content": "a fixture"}\n')
    lines = [{"type": "hologram"}, {"type": "hologram"}, {"type": "my password is 12345"}]
    write(log, *(json.dumps(line) + "\n" for line in lines), mode="a")
    eventually(lambda: "unknown types: hologram (2), other (1)" in smith("sources").stdout)
    assert not client.search("fixture").hits
    assert client.import_logs([output]).traces == 1
