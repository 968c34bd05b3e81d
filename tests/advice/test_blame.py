"""From lines, commits and pull requests to their turns, in a real repository."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from repositories import git, repository
from support import at, write

TAX = """def tax(price, country):
    rate = RATES.get(country.upper(), DEFAULT_RATE)
    if rate is None:
        return None
    return round(price * rate, PRECISION)
"""
SHIP = """def shipping(weight_in_grams, destination):
    zone = ZONES.lookup(destination.postcode)
    if zone is None:
        return None
    return zone.base + zone.per_gram * weight_in_grams
"""
URL = "https://example.com/team/shop/pull/7"


@pytest.fixture
def shop(home):
    return Path(repository(home / "shop", "shop"))


@pytest.fixture
def agent(work, shop):
    def begin(session, request, **fields):
        fields = {"project": str(shop), "cwd": str(shop)} | fields
        return work(session, **fields).add("user", request)

    return begin


def call(session, path, success=True, **arguments):
    text = json.dumps({"file_path": path} | arguments)
    return session.tool("Edit", "edit", text, "", {"success": success}, paths=[path])


def commit(shop, subject, *options, **files):
    for name, text in files.items():
        (shop / f"{name}.py").write_text(text)
    git(shop, "add", "-A")
    git(shop, "commit", "-m", subject, *options)
    return subprocess.check_output(["git", "-C", shop, "rev-parse", "HEAD"], text=True).strip()


@pytest.fixture
def authors(smith, shop):
    def ask(text, name="a.py", found=True):
        """The session that wrote each line, or a dot."""
        (shop / name).write_bytes(text.encode())
        count = text.count("\n")
        changes = smith("blame", f"{name}:1-{count}", "--json", cwd=shop, status=not found).json["changes"]
        known = {n: each["session"] for each in changes for lines in each["lines"].values() for n in lines}
        return "".join(known.get(number, ".") for number in range(1, count + 1))

    return ask


def test_lines_keep_their_author_when_they_move(agent, authors):
    call(agent("t", "Add tax"), "a.py", content=TAX)
    call(agent("s", "Add shipping"), "a.py", old_string="def tax(", new_string=f"{SHIP}\ndef tax(")
    assert authors(f"{SHIP}\n{TAX}") == "sssss.ttttt"
    assert authors(f"# Mine.\n{TAX}{SHIP}".replace("    ", "\t").replace("\n", "\r\n")) == ".tttttsssss"


def test_a_persons_lines_have_no_author(agent, authors):
    call(agent("t", "Add tax"), "a.py", content=TAX)
    mine = "def mine(rate):\n    if rate is None:\n        return None\n"
    assert authors(TAX + mine) == "ttttt..."
    assert authors(TAX.replace("PRECISION)", "PRECISION)  # checked")) == "tttt."
    assert authors(TAX.replace("is None", "is not None")) == "tt.tt"
    assert authors(mine, found=False) == "..."


def test_context_failed_edits_and_other_files_give_no_credit(agent, authors):
    call(agent("c", "Note it"), "a.py", old_string=TAX, new_string=f"{TAX}# Rates change every January.\n")
    call(agent("f", "Try"), "a.py", old_string="x", new_string=SHIP, success=False)
    call(agent("o", "Other", project="/src/zoo", cwd="/src/zoo"), "b.py", content=SHIP)
    assert authors(f"{TAX}# Rates change every January.\n{SHIP}") == ".....c....."


def test_moving_or_rewriting_is_not_writing(agent, authors):
    call(agent("t", "Add tax"), "a.py", content=TAX)
    mover = call(agent("m", "Reorder"), "a.py", old_string="# End\n", new_string=f"# End\n{TAX}")
    call(mover, "a.py", old_string=TAX, new_string="")
    numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(SHIP.splitlines(), 1))
    writer = agent("w", "Tidy up").tool("Read", "read", "a.py", numbered, {}, paths=["a.py"])
    call(writer, "a.py", content=f"{SHIP}{TAX}LIMIT = 3\n")
    assert authors(f"{SHIP}{TAX}LIMIT = 3\n") == ".....tttttw"


def test_an_edit_within_a_line_counts_if_the_agent_saw_the_rest(agent, authors):
    session = agent("p", "Round up").tool("Read", "read", "a.py", TAX, {}, paths=["a.py"])
    call(session, "a.py", old_string="round(price", new_string="ceil(price")
    assert authors(TAX.replace("round(", "ceil(")) == "....p"
    assert authors(TAX.replace("round(", "ceil(").replace("PRECISION", "2"), found=False) == "....."


def test_patches_here_documents_and_search_blocks(agent, authors):
    added = "".join(f"+{line}\n" for line in TAX.splitlines())
    patch = f"*** Begin Patch\n*** Add File: b.py\n+other = 1\n*** Add File: a.py\n{added}*** End Patch"
    agent("p", "Patch").tool("apply_patch", "edit", patch, "", {}, paths=["b.py", "a.py"])
    agent("h", "Append").run(f"cat >> a.py <<'EOF'\n{SHIP}EOF")
    block = "<<<<<<< SEARCH\n=======\nCURRENCY = 'euros and cents'\n>>>>>>> REPLACE"
    agent("b", "Block").tool("replace_in_file", "edit", block, "", {}, paths=["a.py"])
    assert authors(f"{TAX}{SHIP}CURRENCY = 'euros and cents'\n") == "ppppphhhhhb"


def test_a_renamed_file_and_a_worktree(agent, authors, smith, shop, home):
    call(agent("t", "Add both"), "a.py", content=TAX + SHIP)
    assert authors(TAX + SHIP, name="renamed.py") == "t" * 10
    commit(shop, "Add both", a=TAX + SHIP)
    git(shop, "worktree", "add", str(home / "tree"))
    assert "Add both" in smith("blame", "a.py:2", cwd=home / "tree").stdout
    assert "Add both" in smith("blame", "a.py", cwd=home / "tree").stdout


def test_an_edit_after_the_commit_did_not_write_its_lines(agent, authors, shop, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", str(at(-86400)))
    commit(shop, "By hand", a=TAX)
    call(agent("t", "Write it again"), "a.py", content=TAX)
    assert authors(TAX, found=False) == "....."


@pytest.fixture
def delivered(agent, shop):
    """A session's work, which was then squashed into the main branch beside a person's line."""
    session = (
        agent("t", "Charge VAT by country").add("assistant", "Shall I round?").add("user", "yes, do that")
    )
    call(session.add("assistant", "The rate comes from the table."), "a.py", content=TAX)
    session.add("assistant", "VAT is charged now.").add("user", "commit and open a PR")
    session.run("git checkout -b vat && git commit -am 'Add VAT'", "[vat 1234abc] Add VAT")
    session.run("gh pr create --fill", URL).add("assistant", "Opened.")
    return commit(shop, "Charge VAT (#7)", a=f"# Mine.\n{TAX}")


def test_a_line_gives_its_request_words_diff_commit_and_pull_request(delivered, smith, shop):
    before = {path: path.stat().st_mtime_ns for path in shop.rglob("*")}
    shown = smith("blame", "a.py:3", cwd=shop).stdout
    assert before == {path: path.stat().st_mtime_ns for path in shop.rglob("*")}
    assert [" ".join(line.split()) for line in shown.splitlines()[1:7]] == [
        "request Charge VAT by country",
        "then yes, do that",
        "agent The rate comes from the table.",
        "answer VAT is charged now.",
        f"commit {delivered[:7]} Charge VAT (#7)",
        f"pr {URL}",
    ]
    assert "+    rate = RATES" in shown
    turn = smith(*shown.splitlines()[7].split()[2:]).stdout
    assert "yes, do that" in turn and "charged now" in turn and "Opened" not in turn and "Shall" not in turn
    assert "No agent is known to have written line 1." in smith("blame", "a.py#L1", cwd=shop, status=1).stderr
    for wrong in ("a.py:0", "a.py:99", "a.py:3-2", "gone.py:1"):
        assert "smith: " in smith("blame", wrong, cwd=shop, status=1).stderr


def test_a_commit_and_a_pull_request(delivered, agent, smith, shop):
    def deeds(*arguments, **more):
        changes = smith("blame", *arguments, "--json", cwd=shop, **more).json["changes"]
        return [(each["session"], each["turn"], each["did"]) for each in changes]

    call(agent("later", "Answer the review", branch="vat"), "b.py", content="x")
    agent("zoo", "Mend the library").run("gh pr create", "https://example.com/team/zoo/pull/7")
    assert deeds("--commit", "HEAD") == [("t", 2, "wrote")]
    assert "5 of the 6 lines" in smith("blame", "--commit", "HEAD", cwd=shop).stderr
    assert deeds("--commit", "1234abc") == [("t", 3, "committed")]
    assert deeds("--pr", "7") == deeds("--pr", URL)
    assert deeds("--pr", "7") == [("t", 2, "wrote"), ("t", 3, "opened"), ("later", 1, "worked on")]
    assert deeds("--pr", "8", status=1) == []
    # A bot's commit to the same file, in the same minute.
    commit(shop, "Bump the table", a=f"# Mine.\nTABLE_VERSION = '2026.10.1'\n{TAX}")
    assert deeds("--commit", "HEAD", status=1) == []
    call(agent("r", "Drop VAT"), "a.py", old_string=TAX, new_string="")
    commit(shop, "Drop VAT", a="# Mine.\nTABLE_VERSION = '2026.10.1'\n")
    assert deeds("--commit", "HEAD") == [("r", 1, "removed")]
    assert "no commit here" in smith("blame", "--commit=--output=x", cwd=shop, status=1).stderr
    smith("blame", "a.py", "--pr", "7", status=2)


def test_a_merged_pull_request_is_not_that_of_older_commits(agent, smith, shop):
    call(agent("t", "Add tax"), "a.py", content=TAX)
    call(agent("s", "Add shipping"), "b.py", content=SHIP)
    commit(shop, "Tax", a=TAX)
    git(shop, "checkout", "-b", "ship")
    commit(shop, "Shipping", b=SHIP)
    git(shop, "checkout", "-")
    git(shop, "merge", "--no-ff", "-m", "Merge pull request #9 from ann/ship", "ship")
    found = [smith("blame", f"{name}.py:1", "--json", cwd=shop).json["changes"][0] for name in "ab"]
    assert [each["pull_request"] for each in found] == [None, "#9"]
    assert "Add shipping" in smith("blame", "--pr", "9", cwd=shop).stdout


def test_a_folder_and_the_request_that_an_edit_served(agent, smith, shop):
    write(shop / "src/a.py")
    session = agent("a", "Port the parser")
    for _ in range(6):
        session.add("assistant", "One step is done.").add("user", "commit and continue")
    session.edit("src/a.py").add("assistant", "Done.").add("user", "Describe it in the message")
    session.run("git add src/a.py && git commit -m Port", "[main 1234abc] Port")
    agent("b", "Speed up the lexer").read("src/b.py").add("user", "mind the tabs").edit("src/deep/b.py")
    agent("c", "Elsewhere").edit("src2/c.py").edit("lib/src/c.py")
    changes = smith("blame", "src", "--json", cwd=shop).json["changes"]
    assert [
        (os.path.basename(x["path"]), x["request"]["content"], x["prompt"]["content"]) for x in changes
    ] == [
        ("b.py", "Speed up the lexer", "mind the tabs"),
        ("a.py", "Port the parser", "commit and continue"),
    ]
    assert len(smith("blame", ".", "--json", cwd=shop).json["changes"]) == 3


def test_a_forgotten_edit_is_blamed_no_more(agent, authors, client):
    call(agent("t", "Add tax"), "a.py", content=TAX)
    assert authors(TAX) == "ttttt"
    client.sessions.delete("t")
    assert authors(TAX, found=False) == "....."


def test_lines_as_other_tools_write_them(agent, smith, shop):
    call(agent("t", "Add tax"), "a.py", content=TAX)
    commit(shop, "Tax", a=TAX)
    git(shop, "config", "blame.ignoreRevsFile", ".not-here")
    for given, numbers in {
        "a.py:2:    rate = x[1:3]": [2],
        " a.py: 2 ": [2],
        "a.py:2,+2": [2, 3],
        "a.py:4-": [4, 5],
        "a.py#L2C5-L3C9": [2, 3],
        "~/shop/a.py:2:7": [2],
    }.items():
        [change] = smith("blame", given, "--json", cwd=shop).json["changes"]
        assert list(change["lines"].values()) == [numbers], given
    for revision in ("^HEAD", "HEAD@{99}", "HEAD..HEAD"):
        assert "no commit here" in smith("blame", "--commit", revision, cwd=shop, status=1).stderr


def test_a_renamed_file_has_its_sessions_and_tells_its_old_name(agent, smith, shop):
    call(agent("t", "Add both"), "a.py", content=TAX + SHIP)
    commit(shop, "Add both", b=TAX + SHIP)
    assert "wrote line 2 (as a.py)" in smith("blame", "b.py:2", cwd=shop).stdout
    [change] = smith("blame", "b.py", "--json", cwd=shop).json["changes"]
    assert (change["session"], change["did"], change["path"]) == ("t", "changed", f"{shop}/a.py")


def test_a_shallow_clones_first_commit_did_not_bring_everything(delivered, smith, shop, home):
    commit(shop, "Bump the table (#8)", b="TABLE = 2\n")
    git(home, "clone", "--depth=1", f"file://{shop}", "shallow")
    origin = subprocess.check_output(["git", "-C", shop, "remote", "get-url", "origin"], text=True).strip()
    git(home / "shallow", "remote", "set-url", "origin", origin)
    [change] = smith("blame", "a.py:3", "--json", cwd=home / "shallow").json["changes"]
    assert (change["commit"], change["pull_request"]) == ("1234abc Add VAT", URL)
    assert "too shallow" in smith("blame", "--commit", "HEAD", cwd=home / "shallow", status=1).stderr


def test_a_line_that_is_not_committed_has_no_pull_request(agent, smith, shop):
    session = call(agent("t", "Add tax"), "a.py", content=TAX)
    session.run("git commit -m Other b.py", "[vat 1234abc] Other").run("gh pr create --fill", URL)
    (shop / "a.py").write_text(TAX)
    [change] = smith("blame", "a.py:2", "--json", cwd=shop).json["changes"]
    assert (change["commit"], change["pull_request"]) == (None, None)
    assert f"opened {URL}" in smith("blame", "--pr", "7", cwd=shop).stdout


def test_a_removal_that_was_undone_is_not_that_of_a_later_commit(agent, smith, shop):
    call(agent("r", "Drop tax"), "a.py", old_string=TAX, new_string="")
    call(agent("b", "Bring it back"), "a.py", old_string="# End", new_string=f"{TAX}# End")
    commit(shop, "Tax", a=f"{TAX}# End\n")
    commit(shop, "Drop it by hand", a="# End\n")
    assert smith("blame", "--commit", "HEAD", "--json", cwd=shop, status=1).json["changes"] == []


def test_words_about_another_file_explain_nothing(agent, smith, shop):
    session = agent("t", "Add both").add("assistant", "Now the rates in `tax.py`.")
    call(call(session, "tax.py", content=TAX), "ship.py", content=SHIP)
    commit(shop, "Both", tax=TAX, ship=SHIP)
    found = [smith("blame", f"{x}.py:2", "--json", cwd=shop).json["changes"][0] for x in ("tax", "ship")]
    assert [each["explanation"] for each in found] == ["Now the rates in `tax.py`.", None]


@pytest.mark.parametrize(
    ("prompt", "interrupts", "gives_way"),
    [
        ("1. the short one 2. yes, with tabs", False, True),
        ("ok, go ahead, and tell me when the build is green", False, True),
        ("1. Add a lexer 2. Add its tests", False, False),
        ("continue the lexer from last week", False, False),
        ("leave the cache folder out", True, True),
        ("revert the parser", True, False),
    ],
)
def test_replies_and_interruptions(agent, smith, shop, prompt, interrupts, gives_way):
    session = agent("a", "Port the parser").read("a.py")
    if interrupts:
        session.add("system", "Interrupted", stopped="interrupted")
    else:
        session.add("assistant", "Which one?")
    session.add("user", prompt).edit("a.py")
    [change] = smith("blame", "a.py", "--json", cwd=shop).json["changes"]
    assert change["request"]["content"] == ("Port the parser" if gives_way else prompt)
