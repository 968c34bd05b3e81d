import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smithd.turns.shell import decides_exit_code, signature, steps


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git push -u origin HEAD", ["git push"]),
        ("git -C app --no-pager diff", ["git diff"]),
        ("CI=1 sudo -u build timeout 60 npm run test:unit -- -u", ["npm run test:unit"]),
        ("uv run --with rich python3.12 -m pytest -q", ["pytest"]),
        (".venv/bin/pytest tests 2>&1 | tail -5", ["pytest", "tail"]),
        ("python scripts/seed.py --all", ["python seed.py"]),
        ("cd web && bash -lc 'make lint; cargo +nightly test'", ["cd", "make lint", "cargo test"]),
        ("echo 'a && b; c' # git push", ["echo"]),
        ("cat > a.sh <<'EOF'\nit's rm -rf /\nEOF\nsh a.sh", ["cat", "sh a.sh"]),
        ("docker compose -f dev.yml \\\n  up -d", ["docker compose up"]),
        ("git commit -m \"$(cat <<'EOF'\nSay \"no; it's\nEOF\n)\" && git push", ["git commit", "git push"]),
        ("", []),
    ],
)
def test_program_and_subcommand(command, expected):
    assert [signature(step)[0] for step in steps(command)] == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a && b", [True, True]),
        ("a; b\n", [False, True]),
        ("a || b", [False, False]),
        ("a && b | c", [True, False, True]),
        ("a &&\n b", [True, True]),
    ],
)
def test_which_steps_an_exit_code_speaks_for(command, expected):
    assert decides_exit_code(steps(command)) == expected


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"'\"\\;&|()<>\n#$ ", "sh -c ", "<<E", "E", "git ", "sudo ", "-C "])))
def test_any_text_has_steps(pieces):
    found = steps("".join(pieces))
    assert all(signature(step)[0].startswith(step.program) for step in found)
    assert len(decides_exit_code(found)) == len(found)
