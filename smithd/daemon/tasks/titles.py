"""Where the case of a title counts. When unsure it does: work done twice is better than work left out."""

import re

# A URL, a path, a file's name or a command's flag.
_LITERAL = re.compile(r"[/\\]|\.\d*+[^\W\d]|\A-++\w")
_RUN = re.compile(r"[^\W_]+")
# With A for a capital and a for a small letter: report, Q3, Fetch, GitHub, PostgreSQL, macOS, URLs.
_SHAPES = re.compile(r"a*+|A*+|Aa*+|(?:Aaa++)++A*+|a++AA++|AA++a")
# Ids have the shapes of OAuth, iPhone, WiFi and McDonald too, so these must also be made of syllables.
_SYLLABLES = re.compile(
    r"""(?:[A-Z]{1,3}|[ei])(?=[A-Z][a-z]{3})(?=[A-Z]?[a-z]*[aeiouy])[A-Z][a-z]++
      | (?:Mc|In|On|Up|[B-Z][aeiouy](?![a-z])|(?=[AEIOU]|[A-Z][a-z]*[aeiouy])[A-Z][a-z]{2,}+){2,}+
      | [B-Z][aeiouy][A-Z]{2,}+""",
    re.VERBOSE,
)
# CI/CD, Q3/Q4, A/B, U.S.
_ABBREVIATION = re.compile(r"[^\W_]{1,2}(?:/[^\W_]{1,2})++|(?:[A-Z]\.)+[A-Z](?=\.)")
# Only a list tells these from files, paths and ids.
_NAMES = re.compile(
    r"""(?:node|next|nuxt|nest|vue|react|express|three|d3)\.js | (?:asp|vb)?\.net | socket\.io
      | tcp/ip | ssl/tls | and/or | yes/no | on/off | e\.g | i\.e | ph\.d
      | phd | iot | [sip]aas | ipv[46] | ipad | ebay""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENING, _CLOSING = "([\"'`“‘", ")]\"'`”’,;:!?"
_EXTENSION = re.compile(r"\.\d*+[^\W\d]\w*+\Z")
_WORD_OR_QUOTATION = re.compile(
    r"""(?:[^\s"'`“‘]*+(?<!\w)(?:
        "[^"]*+" | `[^`]*+` | “[^“”]*+” | ‘[^‘’]*+’ | '(?:[^']|(?<=\w)'(?=\w))*+'))?\S*+""",
    re.VERBOSE,
)


def normalized(title: str) -> str:
    """With single spaces, and in lower case where case means nothing."""
    title = " ".join(title.split())
    if title == title.lower():
        return title
    kept, in_path = [], False
    for part in filter(None, _WORD_OR_QUOTATION.findall(title)):
        words = part.split()
        if in_path or any(map(_is_literal, words)):
            kept.append(part)
            in_path = _path_goes_on(part, in_path)
        else:
            kept += [word.lower() if _is_ordinary(word) else word for word in words]
    return " ".join(kept)


def _bare(word: str) -> str:
    return word.lstrip(_OPENING).rstrip(_CLOSING + ".").removesuffix("'s").removesuffix("’s")


def _is_literal(word: str) -> bool:
    return bool(_LITERAL.search(word)) and not _is_name(word)


def _is_name(word: str) -> bool:
    if _NAMES.fullmatch(bare := _bare(word)):
        return True
    short = _ABBREVIATION.match(word.lstrip(_OPENING))
    return bool(short and short[0] == bare and (bare.isupper() or bare.islower()))


def _is_ordinary(word: str) -> bool:
    return _is_name(word) or all(
        _SHAPES.fullmatch("".join("A" if letter.isupper() else "a" for letter in run if letter.isalpha()))
        or _SYLLABLES.fullmatch(run.rstrip("0123456789"))
        or _NAMES.fullmatch(run)
        for run in _RUN.findall(word)
    )


def _path_goes_on(part: str, in_path: bool) -> bool:
    """A path may have spaces, so only its file's extension, a slash or a closing quote surely ends it."""
    bare = _bare(part)
    is_quoted = part.rstrip(".,;:!?)]").endswith((*"\"'`”’",)) and not in_path
    if is_quoted or bare.endswith("/") or _EXTENSION.search(bare):
        return False
    is_path = ("/" in bare or "\\" in bare) and bare.lower() != bare.upper()
    return in_path or (is_path and not bare.lower().startswith(("http://", "https://")))
