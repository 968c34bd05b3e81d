"""A crash in any of smith's processes fails the test in which it happens, whatever the test asserts."""

import re
import uuid

import pytest

# What a process says of an exception that it did not expect. The last is an importer's.
_SIGNS = re.compile(
    r"^Traceback \(most recent call last\)|a fault in smith \(|could not be read: \w+Error: ", re.MULTILINE
)


class Crashes:
    def __init__(self, log):
        self.log = log
        self._seen, self._expected = [], []

    def expect(self, pattern):
        """The test provokes a crash on purpose, and fails unless one matches."""
        self._expected.append(pattern)

    def look_at(self, text):
        """Read a log or a stderr, for processes that were started without SMITH_CRASH_LOG."""
        if _SIGNS.search(text):
            self._seen.append(text)

    def check(self):
        reported = self.log.read_text().split("\f") if self.log.exists() else []
        crashes = [text for text in (*reported, *self._seen) if text.strip()]
        for pattern in self._expected:
            assert any(re.search(pattern, text) for text in crashes), f"no crash matches {pattern!r}"
        if found := [text for text in crashes if not any(re.search(one, text) for one in self._expected)]:
            pytest.fail("smith crashed:\n" + "\n".join(found), pytrace=False)


@pytest.fixture(autouse=True)
def crashes(tmp_path_factory):
    crashes = Crashes(tmp_path_factory.getbasetemp() / f"crashes-{uuid.uuid4()}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMITH_CRASH_LOG", str(crashes.log))
        yield crashes
    crashes.check()
