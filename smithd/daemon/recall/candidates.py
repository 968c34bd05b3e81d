"""The entries that may answer a question: what each says of it, and in which turn it stands."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from smithd.daemon.matching.passages import Counts, Finder, Match, counts_of
from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.words import fold

# Further into a text, only the index tells which words it holds.
READ_CHARACTERS = 20_000
# How many messages on either side are looked at for a turn's request and answer.
_BESIDE = 60


@dataclass(slots=True, eq=False)
class Turn:
    """The keys of a request and of the messages that followed it, of which the last is the answer."""

    request: int | None
    replies: list[int]
    before: "Turn | None" = None
    after: "Turn | None" = None

    @property
    def answer(self) -> int | None:
        return self.replies[-1] if self.replies else None

    @property
    def ends(self) -> list[int]:
        return [key for key in (self.request, self.answer) if key is not None]

    @property
    def talk(self) -> list[int]:
        """Requests and answers are the conversation. What is said on the way is no part of it."""
        return [key for turn in (self.before, self, self.after) if turn for key in turn.ends]


@dataclass(slots=True)
class Candidate:
    key: int
    session: int | None
    position: int | None
    created_at: int
    type: str
    kind: str | None
    role: str | None
    name: str | None
    action: str | None
    success: int | None
    has_secrets: bool
    is_taken_back: bool
    title: str | None
    text: str
    matches: list[Match] = field(default_factory=list)
    counts: Counts = field(default_factory=dict)
    turn: Turn | None = None
    request: "Candidate | None" = None
    score: float = 0.0
    passage: int | None = None

    def only_asks(self, question: str) -> bool:
        """Whether it is a prompt or a title in the question's very words."""
        if self.role != "user" and self.kind != "title":
            return False
        return fold(self.text).split() == fold(question[:READ_CHARACTERS]).split()


class Candidates:
    def __init__(self, scope: Scope, finder: Finder, held: dict[int, int]) -> None:
        self._scope = scope
        self._finder = finder
        self._held = held
        self._of_bits: dict[int, Counts] = {}
        self._turns: dict[int, Turn] = {}
        self.by_key: dict[int, Candidate] = {}

    def load(self, wanted: Iterable[int]) -> None:
        """Add those of these entries that pass the filters."""
        columns = f"""e.key, e.session, e.position, e.created_at, e.type, e.kind, e.role, e.name, e.action,
            e.success, e.masked NOT NULL, e.metadata ->> 'other_branch' IS 1,
            (SELECT title FROM sessions WHERE key = e.session), substr({TEXT}, 1, {READ_CHARACTERS})"""
        for row in self._scope.among(
            columns, [key for key in dict.fromkeys(wanted) if key not in self.by_key]
        ):
            self.by_key[row[0]] = candidate = Candidate(*row)
            candidate.matches, candidate.turn = self._finder.matches(candidate.text), self._turns.get(row[0])
            candidate.counts = self._indexed(candidate.key) | counts_of(candidate.matches)

    def counts(self, key: int) -> Counts:
        """Of an entry that was not read, as far as the index has told."""
        return self.by_key[key].counts if key in self.by_key else self._indexed(key)

    def _indexed(self, key: int) -> Counts:
        if (held := self._held.get(key, 0)) not in self._of_bits:
            self._of_bits[held] = {number: 1 for number in range(held.bit_length()) if held >> number & 1}
        return self._of_bits[held]

    def find_turns(self, anchors: Iterable[Candidate]) -> None:
        """Give these their turns, and add the requests and answers of those and of the turns beside them."""
        wanted: list[int] = []
        for anchor in anchors:
            if anchor.position is None:
                continue
            turn = self._turns.get(anchor.key)
            if not (turn and turn.before and turn.after):
                turn = self._turns[anchor.key] = self._turn_of(anchor)
                for near in filter(None, (turn.before, turn.after)):
                    self._turns |= {
                        key: near for key in (*near.ends, *near.replies) if key not in self._turns
                    }
                self._turns |= dict.fromkeys([*turn.ends, *turn.replies], turn)
            wanted += turn.talk
        self.load(wanted)
        for key, turn in self._turns.items():
            if candidate := self.by_key.get(key):
                candidate.turn = turn

    def _turn_of(self, anchor: Candidate) -> Turn:
        before, after = self._beside(anchor, "<=", "DESC"), self._beside(anchor, ">", "ASC")
        # Each is a run of replies and then a request, in the order in which they were met.
        (earlier_replies, request), (replies_before, request_before) = before
        (later_replies, next_request), (next_replies, _) = after
        turn = Turn(request, [*earlier_replies[::-1], *later_replies])
        turn.before = Turn(request_before, replies_before[::-1], after=turn)
        turn.after = Turn(next_request, next_replies, before=turn)
        return turn

    def _beside(self, anchor: Candidate, beyond: str, order: str) -> list[tuple[list[int], int | None]]:
        query = f"""
            SELECT key, role = 'user' FROM entries INDEXED BY entries_in_order
            WHERE session = ? AND (created_at, position) {beyond} (?, ?) AND position NOT NULL
                AND key < {keys.SAID_END}
            ORDER BY created_at {order}, position {order} LIMIT {_BESIDE}"""
        runs: list[tuple[list[int], int | None]] = []
        replies: list[int] = []
        rows = self._scope.db.execute(query, (anchor.session, anchor.created_at, anchor.position))
        for key, is_request in rows:
            if not is_request:
                replies.append(key)
                continue
            runs.append((replies, key))
            replies = []
            if len(runs) == 2:
                rows.close(True)
                break
        return [*runs, (replies, None), ([], None)][:2]
