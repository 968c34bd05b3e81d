"""Keeping an import's report up to date."""

import logging

from smithd.daemon.ingest.batch import FileDone, LogFile
from smithd.daemon.ingest.outcome import Outcome
from smithd.model import Problem
from smithd.protocol.imports import ImportReport

log = logging.getLogger(__name__)

_MAX_LISTED = 1000


class Tally:
    def __init__(self, id: str) -> None:
        self.report = ImportReport(id=id)
        # Whether words were left for the vocabulary's next scan.
        self.bulk = False
        # A session may be in many batches, and counts once.
        self._new: set[str] = set()
        self._subagents: set[str] = set()
        self._left_out: set[str] = set()
        self._refused: set[str] = set()

    def count_problems(self, problems: list[Problem]) -> None:
        self.report.failed += len(problems)
        _extend(self.report.errors, problems)

    def count_unchanged(self, file: LogFile) -> None:
        if file.before and file.before.format:
            self._count_log(file.before.format)
            self.report.unchanged += 1
        else:
            self.report.ignored += 1

    def count_batch(self, outcome: Outcome) -> None:
        report = self.report
        self.bulk |= outcome.bulk
        self._new |= outcome.new_sessions
        self._new -= outcome.lost_sessions
        self._subagents |= outcome.new_subagents
        self._left_out |= outcome.left_out
        report.sessions, report.left_out = len(self._new), len(self._left_out)
        self.count_problems([one for id, one in outcome.refused.items() if id not in self._refused])
        self._refused |= outcome.refused.keys()
        report.subagents = len(self._new & self._subagents)
        report.traces += outcome.traces
        # What a later batch changes in a new session is no update to the user.
        report.revised += sum(count for id, count in outcome.revised.items() if id not in self._new)
        report.bytes_read += outcome.bytes_read
        if merged := outcome.merged:
            for name, count in merged.counts.items():
                setattr(report, name, getattr(report, name) + count)
            report.skipped += len(merged.errors)
            _extend(report.errors, merged.errors)
            _extend(report.warnings, merged.warnings)
        for done in outcome.files:
            if not done.file.from_kept:
                self._count_file(done)
            elif done.broke and done.errors:
                log.warning("the kept copy of %s could not be read again: %s", done.file.path, done.errors)

    def _count_file(self, done: FileDone) -> None:
        report = self.report
        if done.progress.format:
            self._count_log(done.progress.format)
        elif not done.errors or not (done.file.named or done.unreadable):
            report.ignored += 1
            _extend(report.warnings, done.warnings if done.file.named else [])
            return
        report.failed += done.progress.failed
        report.skipped += done.skipped
        report.excluded += done.excluded
        report.excluded_memories += done.excluded_memories
        report.masked += done.masked
        for kind, count in done.unknown.items():
            report.unknown[kind] = report.unknown.get(kind, 0) + count
        _extend(report.errors, done.errors)
        _extend(report.warnings, done.warnings)
        _extend(report.secrets, done.secrets)

    def _count_log(self, format: str) -> None:
        self.report.files += 1
        self.report.formats[format] = self.report.formats.get(format, 0) + 1

    def finished(self) -> ImportReport:
        # A fork's copies, which this import removed, may have been stored by an earlier one.
        self.report.traces = max(self.report.traces, 0)
        return self.report


def _extend(listed: list[Problem], more: list[Problem]) -> None:
    listed += more[: _MAX_LISTED - len(listed)]
