"""What the daemon and its import workers send each other."""

from msgspec import Struct

from smithd.config import Config
from smithd.daemon.store.entries import Entry, Prepared
from smithd.daemon.store.fingerprints import Fingerprint
from smithd.daemon.store.forks import Link
from smithd.daemon.store.kept.logs import Frame, KeptLog
from smithd.formats import Amendment, Format
from smithd.model import JsonObject, Problem


class Progress(Struct):
    """How far a file has been read: a row of `log_files`."""

    path: str
    stamp: str
    format: str | None = None
    offset: int = 0
    line: int = 0
    fingerprint: int = 0
    state: str = "{}"
    modified_at: int = 0
    failed: int = 0
    errors: str = "[]"
    version: int = 0
    unknown: str = "{}"
    user: str | None = None

    def start_over(self) -> None:
        """Have the next import read it all again, as if it was rewritten."""
        self.stamp, self.fingerprint = "", -1


class Again(Struct):
    """A reading that corrects the one of an earlier version."""

    # The kept log that tells what that one made. With none, only the `times` of the log's records do.
    replaces: int | None
    from_kept: bool = False
    times: set[int] = set()
    # The lines of a kept log that have all their text, those that lack some, and those with masked secrets.
    sound: set[int] = set()
    lost: set[int] = set()
    masked: set[int] = set()
    # The lines that could not be read, and the sessions that were not to be.
    skipped: set[int] = set()
    excluded: set[str] = set()


class LogFile(Struct):
    path: str
    stamp: str
    size: int
    modified_at: int
    # Whether the user named this very file, so that it is an error if it is no log.
    named: bool
    # The path through links, if it was found so.
    found_at: str | None = None
    # Whether it is only a copy of a stream, which will not be there again.
    transient: bool = False
    before: Progress | None = None
    # The copy that `before` goes with, or with `from_kept` the one that is read in the file's place.
    kept: KeptLog | None = None
    from_kept: bool = False
    # Whether it is read from its start for smith's sake, and whether it still has all that `kept` has.
    is_outdated: bool = False
    is_whole: bool = False
    # Whose its sessions are, unless it says so itself.
    user: str | None = None

    @property
    def keeps_its_user(self) -> bool:
        """Whether it was read before, and for the same user."""
        return self.from_kept or bool(self.before and self.before.user == self.user)

    def again(self, format: Format) -> Again | None:
        if self.kept and self.is_outdated and (self.from_kept or self.is_whole):
            return Again(self.kept.key, self.from_kept)
        is_unknown = self.is_outdated and self.before and not self.before.version and format.version > 1
        return Again(None) if is_unknown else None

    @property
    def has_shrunk(self) -> bool:
        was_trimmed = self.is_outdated and self.kept and self.kept.trimmed
        return bool(was_trimmed or (self.before and self.size < self.before.offset))

    @property
    def unread(self) -> int:
        """A guess at the bytes to parse. An archive may hold many times its size."""
        if self.path.endswith((".gz", ".zip", ".zst")):
            return self.size * 20
        if self.is_outdated:
            return self.size
        return self.size - self.before.offset if self.before and self.before.offset < self.size else self.size


class ParseJob(Struct):
    files: list[LogFile]
    format: str | None
    config: Config
    dry_run: bool
    # Of the kept logs that are to be read, by their keys.
    frames: dict[int, list[bytes]] = {}
    # Of all forgotten texts. Looking for those in a whole log would hold up the writer.
    fingerprint_key: bytes = b""
    fingerprints: list[Fingerprint] = []


class SessionPart(Struct):
    """What a batch holds of one session, from one log."""

    id: str
    # The file, and the same with a member's name if it is an archive.
    path: str
    log: str
    # What the log calls the session, if its id is only a guess.
    name: str | None = None
    # Whether the log is smith's export, and whether its forks repeat traces.
    complete: bool = False
    forks_repeat: bool = False
    # Whether this follows what an earlier import has read, and if the log has changed since one, when.
    resumed: bool = False
    arrived_at: int | None = None
    # The latest time that the reading has met in the session before this part.
    floor: int | None = None
    # Whether a log that should only grow has become shorter.
    is_trimmed: bool = False
    # Whether it corrects what an earlier version of the format has read.
    corrects: bool = False
    # The formats that may have stored the session as theirs.
    passed_for: tuple[str, ...] = ()
    # Whether the log was read before, and for the same user.
    keeps_its_user: bool = False
    # Whether it only changes a session that is stored.
    updates: bool = False
    # Columns that the log gives, and those that only fill gaps.
    given: JsonObject = {}
    defaults: JsonObject = {}
    # The traces by id, as they are gathered, and then as they are sent.
    entries: dict[str, Entry] = {}
    traces: dict[str, Prepared] = {}
    # The ids of traces that are second-hand, and of those whose time is a guess.
    copies: set[str] = set()
    undated: set[str] = set()
    amendments: list[Amendment] = []
    links: list[Link] = []
    # The results whose calls an earlier import may have stored.
    unpaired: list[str] = []
    # The key of the log's kept copy, and the line from which each trace came.
    kept: int | None = None
    origins: list[tuple[int, str]] = []

    def is_whole(self) -> bool:
        """Whether `given` is all of the session as another store had it."""
        return self.complete and bool(self.given)


class Parcel(Struct):
    """A run, memory or task, and where it stood. As JSON, which unlike MessagePack holds any integer."""

    type: str
    json: bytes
    path: str
    line: int | None


class KeptPart(Struct):
    """What a batch holds of a log's kept copy."""

    log: KeptLog
    # Where in the file this reading began, and whether this is its first part.
    offset: int
    begins: bool
    frames: list[Frame]
    # The lines of excluded sessions.
    excluded: list[int]
    again: Again | None
    # If its traces were stored at a time when no copy was kept: the fingerprints that it has been through.
    checked: list[Fingerprint] | None = None


class FileDone(Struct):
    file: LogFile
    progress: Progress
    # Whether format detection itself failed.
    unreadable: bool = True
    # Whether its format had its state back, and whether it was read from its start all the same.
    resumed: bool = False
    is_whole: bool = False
    # Whether it was read only to learn which traces an earlier reading made, before its own format has it.
    is_interim: bool = False
    # Whether the reading ended early.
    broke: bool = False
    sessions: int = 0
    items: int = 0
    excluded: int = 0
    excluded_memories: int = 0
    skipped: int = 0
    masked: int = 0
    secrets: list[Problem] = []
    unknown: dict[str, int] = {}
    # Pairs of a trace and a title.
    title_hints: list[tuple[str, str]] = []
    errors: list[Problem] = []
    warnings: list[Problem] = []
    # Sessions that may share traces with a fork: their log, their id, and the earliest time just read.
    forkable: list[tuple[str, str, int]] = []


class Batch(Struct):
    """What is stored in one transaction."""

    parts: list[SessionPart] = []
    items: list[Parcel] = []
    kept: list[KeptPart] = []
    files: list[FileDone] = []
    traces: int = 0
    characters: int = 0
    bytes_read: int = 0
