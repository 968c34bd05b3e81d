"""What looks like a cure, or like the same error, and is none."""

import pytest

ERROR = "Error: the pg_config executable is not on the path"
NPM_LOG = "\nnpm error\nnpm error A complete log of this run can be found in: /home/a/debug-0.log"
PUSH = "\nerror: failed to push some refs to 'example.test:a/b.git'"
CARGO = "\nerror: could not compile `shop` due to 1 previous error"


@pytest.mark.parametrize(
    ("failed", "later", "cured"),
    [
        ("terraform apply", "terraform apply --help", False),
        ("mypy src", "mypy --version", False),
        ("git push", "git push --dry-run", False),
        ("pip install psycopg2", "pip install requests", False),
        ("docker pull acme/api", "docker pull redis", False),
        ("pip install psycopg2", "pip install psycopg2-binary", True),
        ("cargo install bat", "cargo install bat --version 0.24.0", True),
        ("pip install sklearn", "pip install scikit-learn", True),
    ],
)
def test_only_a_run_of_the_same_job_shows_a_cure(client, work, failed, later, cured):
    work("s").fail(failed, ERROR).run(later)
    assert len(client.fixes(ERROR)) == cured


@pytest.mark.parametrize(
    ("then", "now", "closing"),
    [
        ("npm error unable to resolve dependency tree", "npm error network request timed out", NPM_LOG),
        ("! [rejected] main -> main (fetch first)", "! [remote rejected] a -> a (hook declined)", PUSH),
        ("error[E0382]: borrow of moved value: `v`", "error[E0308]: mismatched types", CARGO),
    ],
)
def test_a_programs_closing_words_do_not_make_two_errors_one(client, work, then, now, closing):
    work("s").fail("build", then + closing).edit("a.txt").run("build")
    assert [fix.confident for fix in client.fixes(then + closing)] == [True]
    assert list(client.fixes(now + closing)) == []


@pytest.mark.parametrize("cure", ["pkill -f server", "find . -name '*.pid' -delete"])
def test_killing_and_deleting_are_steps(client, work, cure):
    work("s").fail("serve", ERROR).run(cure).run("serve")
    assert [step.command for step in client.fixes(ERROR)[0].steps] == [cure, "serve"]


@pytest.mark.parametrize(("tool", "cured"), [("list_dir", False), ("WebFetch", False), ("write_file", True)])
def test_a_tool_that_is_only_named_counts_for_what_it_does(client, work, tool, cured):
    work("s").fail("serve", ERROR).tool(tool, None, "app.py", "ok", {}).run("serve")
    assert [fix.confident for fix in client.fixes(ERROR)] == [True] * cured
