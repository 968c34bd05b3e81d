"""docs/protocol.md is current, and its examples run."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from smithd.errors import BY_TYPE

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "protocol.md").read_text()


def example(language):
    [code] = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    return code


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_page_is_current():
    assert output_of(sys.executable, ROOT / "scripts" / "protocol_page.py", "--check") == ""


def test_a_stale_page_is_noticed_and_rewritten(tmp_path):
    script = shutil.copytree(ROOT / "scripts", tmp_path / "scripts") / "protocol_page.py"
    page = tmp_path / "docs" / "protocol.md"
    page.parent.mkdir()
    page.write_text(PAGE.replace("`limit` integer = `20`", "`limit` integer = `21`"))
    done = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert done.returncode == 1 and "make docs" in done.stderr
    output_of(sys.executable, script)
    assert "= `21`" not in page.read_text() and page.read_text().startswith(PAGE[: PAGE.index("<!--")])


def test_every_error_is_listed_with_its_code():
    for name, error in BY_TYPE.items():
        assert f"| `{name}` | {error.code} |" in PAGE


@pytest.mark.skipif(not shutil.which("nc.openbsd"), reason="OpenBSD's netcat is not installed")
def test_the_netcat_example(smith):
    smith("daemon", "start")
    replies = map(json.loads, output_of("sh", "-c", example("sh")).splitlines())
    results = {reply["id"]: reply["result"] for reply in replies}
    assert [hit["id"] for hit in results[2]["hits"]] == [results[1]["id"]]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_node_example(smith, home):
    smith("daemon", "start")
    (home / "example.mjs").write_text(example("js"))
    printed = output_of("node", home / "example.mjs")
    assert printed == "the build fails on arm64\nnot_found: there is no session 's2'\n"
