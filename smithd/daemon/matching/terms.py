"""A typed word as a term: with its other forms, or with what it may stand for."""

from dataclasses import dataclass

from smithd.daemon.matching import english
from smithd.daemon.matching.spelling import Speller
from smithd.daemon.store.scope import any_of, quoted
from smithd.daemon.store.vocabulary import WordList

MAX_FORMS = 8
# What a match counts for, of a word that is only like the typed one.
GUESSED = 0.6


@dataclass
class Term:
    """One word in all its forms, the typed one first. A pair of Chinese characters has a space in it."""

    forms: list[str]
    # How many entries of the whole store hold one of them, at most.
    count: int
    trust: float = 1.0
    # Whether it is in the clause that asks, and how much the question leans on it.
    pointed: bool = False
    stress: float = 1.0
    # Whether it is written as a name, for which no other word can stand.
    is_name: bool = False
    # Whether the scope has it, and how much it tells there. The lookup sets them.
    found: bool = False
    weight: float = 0.0

    @property
    def vague(self) -> bool:
        return self.forms[0] in english.VAGUE_WORDS

    @property
    def expression(self) -> str:
        return any_of([quoted([form]) for form in self.forms])


def count_of(word: str, lists: tuple[WordList, ...]) -> int:
    return min(sum(words.count(part.encode()) for words in lists) for part in word.split())


def term_of(word: str, lists: tuple[WordList, ...]) -> Term:
    forms = {word: count_of(word, lists)}
    if word.isascii() and word.isalpha():
        forms |= {other: count_of(other, lists) for other in Speller(lists).forms(word)}
    kept = sorted(forms, key=lambda form: (form != word, -forms[form]))[:MAX_FORMS]
    return Term(kept, sum(forms[form] for form in kept))


def guess(term: Term, lists: tuple[WordList, ...]) -> None:
    """Let a word that nobody wrote stand for longer ones that hold it, or for those it may be a typo of."""
    word, speller = term.forms[0], Speller(lists)
    if len(word) < 5 or " " in word:
        return
    # "Invoice" is in fetchInvoiceTotals, and "bread" only by chance in "breadth".
    longer = [other for other in speller.around(word).words if len(other) > len(word) + 2]
    # A parser does the parsing, though stemmers keep the two apart.
    (stem,) = english.stems([word])
    doers = [f"{stem.removesuffix('e')}{end}" for end in ("er", "ers", "or")]
    others = longer or [doer for doer in doers if count_of(doer, lists)]
    # One name is no typo for another.
    if others := others or ([] if term.is_name else [*reversed(speller.typos(word))][:3]):
        term.forms += others[:MAX_FORMS]
        term.count, term.trust = sum(count_of(form, lists) for form in term.forms), GUESSED
