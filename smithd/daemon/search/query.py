"""What is typed in the box. Anything that is not clearly an operator is text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from smithd.daemon.store.words import split

_PIECE = re.compile(
    r"""
    (?P<name>branch|pr|file|model|project|source|role|tool|since|until|is|kind|host|session):
        (?: "(?P<quoted_value>[^"]+)"
          | (?P<value>(?i:last|this)\ (?i:week|month|year|\w+day)|[^\s"]\S*) ) (?!\S)
    | (?P<negated>!)? "(?P<phrase>[^"]+)" (?!\S)
    | !(?P<excluded>\w\S*)
    | \S+
    """,
    re.VERBOSE,
)


@dataclass
class Term:
    """Words that must stand together: a quoted phrase, or one stretch such as `src/app.py`."""

    words: list[str]
    quoted: bool = False


@dataclass
class Query:
    # Each clause must match, by any one of its terms.
    clauses: list[list[Term]] = field(default_factory=list)
    excluded: list[Term] = field(default_factory=list)
    # The text without filters and exclusions, as it would stand in an entry.
    literal: str = ""
    # The same with the exclusions, which may be pasted code, as in `red !important`.
    pasted: str = ""

    @property
    def terms(self) -> list[Term]:
        return [term for clause in self.clauses for term in clause]

    @property
    def words(self) -> list[str]:
        return [word for term in self.terms for word in term.words]


def parse(text: str, take_filter: Callable[[str, str], bool]) -> Query:
    """Parse a query. `take_filter` gets each name and value, and tells whether they made a filter."""
    query, pieces, pasted = Query(), list[str](), list[str]()
    filtered = alternative = False
    for piece in _PIECE.finditer(text):
        if piece["name"] and take_filter(piece["name"], piece["quoted_value"] or piece["value"]):
            filtered = True
        elif (unwanted := piece["excluded"] or (piece["negated"] and piece["phrase"])) and split(unwanted):
            query.excluded.append(Term(split(unwanted)))
            pasted.append(piece[0])
        else:
            pieces.append(piece[0])
            pasted.append(piece[0])
            if piece[0] == "|":
                alternative = bool(query.clauses)
            elif words := split(piece[0]):
                if not alternative:
                    query.clauses.append([])
                # `C++` is a whole word, and not the start of every word with a c.
                whole = len(words) == 1 and len(words[0]) < 3 and not piece[0][-1].isalnum()
                query.clauses[-1].append(Term(words, quoted=whole or piece["phrase"] is not None))
                alternative = False
    if query.excluded and not pieces and not filtered:
        # There is nothing to exclude from, so it is text, as in `!important`.
        return Query([[term] for term in query.excluded], literal=text.strip())
    # While they are being typed, an alternative lacks its second half, and a phrase its end.
    if alternative and pieces[-1] == "|":
        pieces.pop()
    if query.clauses and pieces[0].startswith('"') and "".join(pieces).count('"') == 1:
        pieces[0] = pieces[0][1:]
    alone = (
        len(pieces) == 1 and query.terms and query.terms[0].quoted and pieces[0][0] == '"' == pieces[0][-1]
    )
    query.literal = pieces[0][1:-1] if alone else " ".join(pieces)
    query.pasted = " ".join(pasted) if query.excluded and query.clauses else ""
    return query
