"""Every session of the public history resumes, though its log is gone."""

import shutil
import subprocess

import pytest

from smithd.turns.requests import is_slash_command, tells_the_topic

from .programs import Claude, Codex


def landmarks(traces):
    """The start of the first prompt, and the ends of the last result and the last answer, by role."""

    def texts(role, kind):
        found = (x for x in traces if (x.role, x.kind) == (role, kind) and not x.metadata.get("other_branch"))
        return [x.content.strip() for x in found if x.content.strip()]

    prompts = [
        text for text in texts("user", "message") if tells_the_topic(text) or not is_slash_command(text)
    ]
    yield from (("user", text[:80]) for text in prompts[:1])
    yield from (("result", text[-80:]) for text in texts("tool", "tool_result")[-1:])
    yield from (("assistant", text[-80:]) for text in texts("assistant", "message")[-1:])


@pytest.mark.parametrize("kind", [Claude, Codex], ids=lambda kind: kind.name)
def test_every_session_resumes(kind, samples, home, model, project, client, resume, subtests):
    subprocess.run(["tar", "-xf", samples / "history/logs.tar.xz", "-C", home], check=True)
    assert client.import_logs().errors == []
    for folder in (".claude", ".codex"):
        shutil.rmtree(home / folder)
    agent, sessions = kind(home, model), list(client.sessions.list(limit=1000, subagents=True))
    assert len(sessions) == 134
    for session in sessions:
        with subtests.test(session.id):
            traces = list(client.traces.list(session.id, inherited=True))
            # Unless it is forked, a subagent resumes as the session that started it.
            fork = ["--at", traces[-1].id] if session.parent else []
            request = resume(agent, session.id, "--in", kind.program, "--here", *fork, cwd=project)
            expected = list(landmarks(traces))
            assert expected
            for role, text in expected:
                assert any(text in sent for sender, sent in request if sender == role), (role, text)
