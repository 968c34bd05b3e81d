"""The entries that may answer a question: what each says of it, and which stand beside it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from smithd.daemon.recall.question import Question
from smithd.daemon.search.tiers import TEXT
from smithd.daemon.store import keys
from smithd.daemon.store.scope import Scope
from smithd.daemon.store.values import from_json, to_json
from smithd.daemon.store.words import fold

# Further into a text, only the index tells which words it holds.
_READ_CHARACTERS = 2000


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
    success: int | None
    text: str
    # How often it holds each term, by the term's number.
    counts: dict[int, float] = field(default_factory=dict)
    # The terms that stand right before the question's next one, as they do there.
    pairs: set[int] = field(default_factory=set)
    score: float = 0.0

    def only_asks(self, question: str) -> bool:
        """Whether it is a prompt or a title in the question's very words."""
        if self.role != "user" and self.kind != "title":
            return False
        return fold(self.text).split() == fold(question[:_READ_CHARACTERS]).split()


class Candidates:
    def __init__(self, scope: Scope, question: Question, held: dict[int, int]) -> None:
        self._scope = scope
        self._held = held
        forms = [(form.encode(), n) for n, term in enumerate(question.terms) for form in term.forms]
        self._forms = {form: number for form, number in forms if b" " not in form}
        self._spaced = [(form, number) for form, number in forms if b" " in form]
        self.by_key: dict[int, Candidate] = {}

    def load(self, wanted: Iterable[int]) -> None:
        """Add those of these entries that pass the filters."""
        columns = f"""e.key, e.session, e.position, e.created_at, e.type, e.kind, e.role, e.name, e.success,
            substr({TEXT}, 1, {_READ_CHARACTERS})"""
        for row in self._scope.among(columns, [key for key in wanted if key not in self.by_key]):
            self.by_key[row[0]] = candidate = Candidate(*row)
            self._read(candidate)

    def _read(self, candidate: Candidate) -> None:
        words, counts, forms = fold(candidate.text).split(), candidate.counts, self._forms
        present = [(form, forms[form]) for form in sorted(forms.keys() & words)]
        for form, number in present:
            counts[number] = counts.get(number, 0) + words.count(form)
        pairs = [(n, b" %s %s " % (form, after)) for form, n in present for after, m in present if m == n + 1]
        if pairs or self._spaced:
            text = b" %s " % b" ".join(words)
            candidate.pairs = {number for number, pair in pairs if pair in text}
            counts.update((number, text.count(form)) for form, number in self._spaced if form in text)
        # In a text that was read whole, the index has found nothing more.
        held = self._held.get(candidate.key, 0) if len(candidate.text) == _READ_CHARACTERS else 0
        for number in range(held.bit_length()):
            if held >> number & 1:
                counts.setdefault(number, 1)

    def beside(self, anchors: list[int]) -> list[tuple[Candidate, list[int], list[int]]]:
        """Each trace with the keys of the two before it and the two after it, nearest first.

        Beside a message stand messages, however many tools ran between them.
        """
        traces = [self.by_key[key] for key in anchors if self.by_key[key].position is not None]
        side = f"""(SELECT json_group_array(key) FROM (
            SELECT key FROM entries INDEXED BY entries_in_order
            WHERE session = a.session AND (created_at, position) {{0}} (a.created_at, a.position)
                AND position IS NOT NULL AND (key < {keys.SAID_END} OR a.key >= {keys.SAID_END})
            ORDER BY created_at {{1}}, position {{1}} LIMIT 2))"""
        query = f"""SELECT {side.format("<", "DESC")}, {side.format(">", "ASC")}
            FROM json_each(?) CROSS JOIN entries a ON a.key = value"""
        rows = self._scope.db.execute(query, (to_json([trace.key for trace in traces]),))
        return [(t, from_json(row[0]), from_json(row[1])) for t, row in zip(traces, rows, strict=True)]
