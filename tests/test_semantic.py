"""Recall by meaning, with the real ONNX model."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from support import at, eventually

from smithd.cli.semantic import DEFAULT_MODEL
from smithd.embedding_files import TOKENIZER, WEIGHTS
from smithd.errors import ConflictError, ValidationError

SAID = ["My car will not start this morning", "We baked sourdough bread", "The invoice is overdue"]


@pytest.fixture(scope="session")
def model():
    """Downloaded once into the checkout. CI must have it; elsewhere the tests skip without a network."""
    folder = Path(__file__).parents[1] / ".venv/test-model"
    if not all((folder / name).exists() for name in (TOKENIZER, WEIGHTS[0])):
        try:
            snapshot_download(DEFAULT_MODEL, local_dir=folder, allow_patterns=[TOKENIZER, WEIGHTS[0]])
        except Exception as error:
            if os.environ.get("CI"):
                raise
            pytest.skip(f"{DEFAULT_MODEL} cannot be downloaded: {error}")
    return folder


def fill(client):
    client.traces.add_many([{"session": text, "role": "user", "content": text} for text in SAID])


def recalled(client, question, **filters):
    return [hit.content for hit in client.recall(question, **filters)]


def idle(client):
    eventually(lambda: not client.daemon.status().pending, 60)
    return client.semantic.status()


@pytest.mark.slow
def test_a_model_by_name_finds_what_shares_no_word(model, client, smith, home):
    fill(client)
    client.traces.add(session="t", role="tool", content="tool output is not embedded")
    assert recalled(client, "automobile engine trouble") == []
    assert not (home / ".smith/models").exists()
    assert "3 embedded" in smith("semantic", "enable", "--wait").stdout
    assert recalled(client, "automobile engine trouble") == SAID[:1]
    assert recalled(client, "automobile engine trouble", session=SAID[1]) == []
    assert recalled(client, "quantum chromodynamics") == []
    client.traces.add(session="later", role="assistant", content="The puppy chewed my slippers")
    assert idle(client).embedded == 4
    assert recalled(client, "dog ruined shoes") == ["The puppy chewed my slippers"]
    assert smith("semantic", "disable", "--json").json["embedded"] == 0
    assert recalled(client, "dog ruined shoes") == []


@pytest.mark.slow
def test_embedding_goes_newest_first_at_low_priority_and_resumes(model, client, smith):
    texts = [f"note {n} on the weather " * 10 for n in range(600)] + SAID[:1]
    client.traces.add_many(
        [
            {"session": "s", "role": "user", "content": text, "created_at": at(n)}
            for n, text in enumerate(texts)
        ]
    )
    client.semantic.enable(model)
    eventually(lambda: client.semantic.status().embedded, 60)
    children = ["ps", "-A", "-o", "ppid=,nice="]
    rows = [line.split() for line in subprocess.check_output(children, text=True).splitlines()]
    assert [str(client.daemon.status().pid), "19"] in rows
    smith("daemon", "restart")
    assert 0 < client.semantic.status().waiting < len(texts)
    assert recalled(client, "vehicle refuses to turn on today")[0] == SAID[0]
    client.sessions.delete("s")
    fill(client)
    assert (idle(client).embedded, idle(client).waiting) == (3, 0)


@pytest.mark.slow
def test_another_model_embeds_anew_and_a_lost_one_leaves_words(model, client, smith, home):
    fill(client)
    copy = shutil.copytree(model, home / "model")
    client.semantic.enable(model)
    idle(client)
    assert client.semantic.enable(copy).embedded == 3
    assert client.semantic.enable(copy, text_prefix="passage: ").waiting == 3
    assert idle(client).embedded == 3
    with pytest.raises(ConflictError):
        client.vectors.add([])
    (copy / TOKENIZER).unlink()
    smith("daemon", "restart")
    client.traces.add(session="s", role="user", content="more bread")
    result = client.recall("sourdough")
    assert (len(result), TOKENIZER in result.warning) == (1, True)
    assert idle(client).waiting == 1
    assert TOKENIZER in smith("semantic", "status", status=1).stderr


def test_what_is_no_model_is_refused_and_own_vectors_are_kept(model, client, smith, home):
    with pytest.raises(ValidationError, match="tokenizer"):
        client.semantic.enable(home)
    assert "neither a folder nor" in smith("semantic", "enable", "./none", status=1).stderr
    client.traces.add(session="s", id="t", role="user", content="x")
    client.vectors.add([{"session": "s", "id": "t", "vector": [1]}])
    with pytest.raises(ConflictError, match="your own"):
        client.semantic.enable(model)
    smith("semantic", "disable", status=1)
    assert client.semantic.status().embedded == 1


def test_the_end_of_a_long_answer_counts(model, client):
    steps = "".join(f"Step {n}: the linker merged object file {n} into the archive.\n" for n in range(80))
    client.traces.add(session="s", role="assistant", content=steps + "The puppy chewed my slippers. " * 25)
    client.semantic.enable(str(model))
    assert idle(client).embedded == 1
    assert "puppy" in client.recall("dog ruined shoes", budget=1000).text
