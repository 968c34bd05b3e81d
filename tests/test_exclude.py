"""`exclude` holds however a folder is spelled."""

import os
import unicodedata

import pytest
from repositories import git, repository
from support import claude_line, write

from smithd.config import is_among

NFC, NFD = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture
def folders(home):
    for name in ("work/secret/src", "work/open", "work/[old]", "data/a", "links", "Case", NFC):
        (home / name).mkdir(parents=True)
    (home / "link").symlink_to("work")
    (home / "links/a").symlink_to(home / "data/a")
    (home / "deep").symlink_to("work/secret/src")


@pytest.mark.parametrize(
    ("pattern", "folder"),
    [
        ("~/link/secret", "work/secret/src"),
        ("~/work/secret", "link/secret"),
        ("~/link/gone", "work/gone/src"),
        ("~/link/gone-*", "work/gone-1"),
        ("~/links/*", "data/a"),
        ("secret", "deep"),
        ("$HOME/work/secret", "work/secret"),
        ("~/work/secret//", "work//secret/"),
        ("~/work/open/../secret", "work/secret"),
        ("~/work/secret", "work/open/../secret"),
        ("~/work/secret", "deep/.."),
        ("./secret/", "work/secret"),
        ("~/work/[old]", "work/[old]"),
        ("~/work/secret", "Work/SECRET"),
        ("Client-*", "gone/client-a"),
        ("secret", "gone\\secret\\src"),
        (f"~/{NFD}", NFC),
        (NFC, NFD),
        ("/", "work"),
    ],
)
def test_each_spelling_is_excluded(home, folders, pattern, folder):
    assert is_among([pattern], None, f"{home}/{folder}")


@pytest.mark.parametrize(
    ("pattern", "folder"),
    [("~/link/secret", "work/open"), ("~/work/secret", "work/secrets"), ("", "work"), ("~/links/*", "data")],
)
def test_other_folders_are_not(home, folders, pattern, folder):
    assert not is_among([pattern], f"{home}/{folder}")


def test_case_counts_where_the_disk_heeds_it(home, folders):
    ignores_case = os.path.exists(home / "case")
    assert is_among(["~/case"], str(home / "Case")) == ignores_case
    if not ignores_case:  # A link makes it look like a disk that does.
        (home / "cASE").symlink_to("Case")
        assert is_among(["case"], str(home / "Case"))


def test_an_import_leaves_out_a_worktree_of_a_linked_repository(home, folders, client):
    repository(home / "work/secret", commit=True)
    git(home / "work/secret", "worktree", "add", home / "elsewhere")
    write(home / ".smith/config.toml", "[import]\nexclude = ['~/link/secret']\n")
    logs = [
        write(home / f"{name}.jsonl", claude_line(name, name, "hello", cwd=str(home / folder)))
        for name, folder in (("a", "elsewhere"), ("b", "work/open"))
    ]
    assert client.import_logs(logs).excluded == 1
    assert [session.id for session in client.sessions.list()] == ["b"]
    assert is_among(["secret"], str(home / "elsewhere"))
