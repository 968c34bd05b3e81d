"""Finding secrets quickly. Each has a clue in or near it, and one pass finds all clues."""

import bisect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator

from smithd.masking import assignments, commands, mentions, names, prose, shapes, tables, web, writes
from smithd.masking.shapes import Span

# It looks around a clue, whose start and end it is given.
Finder = Callable[[str, int, int], Iterable[Span]]


def _near_name(text: str, start: int, end: int) -> list[Span]:
    if not (at := mentions.mention_at(text, start, end)):
        return []
    if span := assignments.generated(at):
        return [span]
    if (spans := assignments.assigned(at)) is not None:
        return spans
    return [span] if (span := prose.told(at)) else []


_FINDERS: list[tuple[Finder, tuple[str, ...]]] = [
    (_near_name, names.CLUES),
    (tables.column, ("password", "passwd", "secret", "token", "api key", "api_key")),
    (tables.inserted, ("insert into ",)),
    (shapes.token, (*shapes.PREFIXES, *shapes.VENDORS)),
    (shapes.marked, (*shapes.MARKS,)),
    (commands.argument, (*commands.PATTERNS,)),
    (commands.key_as_user, ("curl ",)),
    (commands.mysql_apart, ("mysql ",)),
    (commands.identified, ("identified ",)),
    (commands.piped, ("echo ", "printf ")),
    (commands.stored, ("gh secret ", "vault ")),
    (commands.login, ("cred", "login", "log in", "sign in", "/pass")),
    (web.user_info, ("://",)),
    (web.login_at_host, ("@",)),
    (web.go_dsn, ("@tcp(",)),
    (web.oracle_dsn, ("oracle:thin:",)),
    (web.credentials, ("bearer ", "authorization")),
    (web.cookies, ("cookie", " -b ")),
    (web.signature, ("sig=", "signature=", "code=")),
    (
        web.webhook,
        (
            "hooks.slack.com",
            "hooks.zapier.com",
            "/api/webhooks/",
            "/incomingwebhook",
            "infura.io",
            "alchemy.com",
        ),
    ),
]
# After these clues, the whole text is looked through once.
_SCANS: dict[str, Callable[[str], Iterator[Span]]] = {
    "-----begin ": shapes.private_keys,
    "putty-user-key-file": shapes.putty_keys,
    "kind: secret": tables.manifests,
    ".env": writes.env_values,
}
# A colour may split a clue, and a tool's arguments may name a file of secrets.
_OTHER_CLUES = ("\x1b[", "\\u001b[", "npmrc", "netrc", ".dev.vars", "kube")
_AT_CLUE = [(clue.lower(), finder) for finder, clues in _FINDERS for clue in clues]
_CLUES = [clue.encode() for clue in (*(clue for clue, _ in _AT_CLUE), *_SCANS, *_OTHER_CLUES)]
_SCAN_AT = dict(enumerate(_SCANS.values(), len(_AT_CLUE)))
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB])\[[0-9;]{0,40}[mK]")


def _regex_clue_finder() -> Callable[[bytes], list[tuple[int, int, int]]]:
    # Grouped by their first letter, which is much quicker. The longest clue at a place matches.
    groups = itertools.groupby(sorted(set(_CLUES), reverse=True), lambda clue: clue[:1])
    pattern = re.compile(
        b"|".join(
            b"%b(?:%b)" % (re.escape(first), b"|".join(re.escape(clue[1:]) for clue in clues))
            for first, clues in groups
        )
    )
    starts = {clue: [index for index, each in enumerate(_CLUES) if clue.startswith(each)] for clue in _CLUES}

    def find(data: bytes) -> list[tuple[int, int, int]]:
        clues, place = [], -1
        while found := pattern.search(data, place + 1):
            place = found.start()
            clues += [(index, place, place + len(_CLUES[index])) for index in starts[found[0]]]
        return clues

    return find


def _clue_finder() -> Callable[[bytes], list[tuple[int, int, int]]]:
    """A function that gives the index, start and end of each clue, also of those that overlap."""
    try:
        from ahocorasick_rs import BytesAhoCorasick, Implementation
    except ImportError:  # It has no build for the newest Pythons. This way is slower.
        return _regex_clue_finder()
    automaton = BytesAhoCorasick(_CLUES, implementation=Implementation.DFA)
    return lambda data: automaton.find_matches_as_indexes(data, overlapping=True)


_find_clues = _clue_finder()


def _clues(text: str) -> list[tuple[int, int, int]]:
    # A byte for each character, so that places in it are places in the text.
    return _find_clues(text.encode("ascii", "replace").lower())


def has_clue(text: str) -> bool:
    return bool(_clues(text)) or (not text.isascii() and any(word in text for word in names.FOREIGN))


def secrets(text: str) -> list[Span]:
    """The places of a text's secrets, in any order. They may overlap."""
    clues = _clues(text)
    if not clues and text.isascii():
        return []
    coloured = "\x1b" in text or ("\\" in text and "\\u001" in text)
    return _among_colours(text) if coloured else _in_plain(text, clues)


def _in_plain(text: str, clues: list[tuple[int, int, int]]) -> list[Span]:
    spans = [] if text.isascii() else [*prose.after_foreign_names(text)]
    scans, reached = set(), dict[int, int]()
    for index, start, end in clues:
        if index < len(_AT_CLUE):
            # Clues within a secret are skipped, or a long one would be read again and again.
            if start >= reached.get(index, 0) and (found := [*_AT_CLUE[index][1](text, start, end)]):
                reached[index] = found[-1][1] if len(found) == 1 else 0
                spans += found
        elif index in _SCAN_AT:
            scans.add(index)
    return spans + [span for index in scans for span in _SCAN_AT[index](text)]


def _among_colours(text: str) -> list[Span]:
    # Where each colour code stood in the plain text, and how much was taken out up to there.
    places, removed = [], [0]
    for code in _COLOUR.finditer(text):
        places.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))
    plain = _COLOUR.sub("", text)
    return [
        (
            start + removed[bisect.bisect_right(places, start)],
            end + removed[bisect.bisect_left(places, end)],
            kind,
        )
        for start, end, kind in _in_plain(plain, _clues(plain))
    ]
