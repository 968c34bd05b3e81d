"""The number in a sentence that can have only one value at a time, such as a timeout.

Most numbers can have several: status codes, tickets, dates. So only the wordings that are listed here count.
"""

import re
from typing import NamedTuple

from smithd.daemon.memory.sentences import word_set

# Placeholder for the number.
VALUE = "\0"

_MAX_WORDS = 40
_NUMBER = re.compile(r"([$€£]?)v?(-?\d+(?:\.\d+)*|\d{4}-\d\d-\d\d)([a-zA-Z]{0,3}|%)")
# A name and its number in one word: TIMEOUT=30, localhost:8080, node:18, python3.11.
_JOINED = re.compile(r"([\w.-]+)(=)(\S+)|(\S*[a-zA-Z])(:)(\d[\d.]*)|([A-Za-z]{2,})()(\d+\.[\d.]+)")
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_DIGITS = {word: str(number) for number, word in enumerate(_SPELLED)}
_MILLISECONDS = {
    name: size
    for names, size in {
        "ms millisecond milliseconds": 1,
        "s sec secs second seconds": 1000,
        "min mins minute minutes": 60_000,
        "h hour hours": 3_600_000,
        "d day days": 86_400_000,
        "week weeks": 604_800_000,
    }.items()
    for name in names.split()
}

# A thing has one of each.
_SETTINGS = word_set(
    """timeout ttl limit maximum minimum threshold quota interval budget deadline ratio rate capacity
    retention concurrency parallelism count balance price port version size length"""
)
# And one of whatever these describe.
_ONLY = word_set("max min maximum minimum default latest current")
# Unless it is one of several that are told apart by their numbers.
_LABELS = word_set(
    "number id phone mobile order ticket issue bug pr case invoice code error status task job booking"
)
# With these the subject is one among others.
_AMONG_OTHERS = word_set(
    """another other second next old previous former extra additional alternative alternate secondary backup
    fallback open free valid invalid bad broken good known available compatible incompatible possible example
    vulnerable inbound outbound common popular sale special"""
)
# They only end like the participles that do the same.
_NOUNS = word_set("staging billing polling shipping string")
_COUNTED = word_set(
    """nodes workers replicas threads cores cpus gpus shards partitions instances retries attempts spaces
    seats licenses licences employees members children kids"""
)
_TOOLS = word_set(
    """python node nodejs node.js java jdk go ruby rust php perl swift kotlin typescript postgres postgresql
    mysql mariadb sqlite redis mongodb django flask rails react vue angular kubernetes terraform version"""
)
# These run on several versions at once.
_TRYING = word_set("ci matrix test tests tox customer customers user users client clients")
# These have one version of a tool, whereas people and teams may use several.
_PROGRAMS = word_set(
    """project repo repository service app application build image container server api backend frontend site
    website package library plugin script database cluster staging production prod"""
)
# After the number they add others to it, or take it for a name.
_MORE = word_set("and or too plus / - to")

_VERB = re.compile(
    r"""(?:.+\ )?(?:
        (?P<port>(?:listens|is\ listening)\ on(?:\ port)?|(?:is|runs|is\ running)\ on\ port)
      | (?P<set>(?:is|are)\ (?:set|limited|capped|pinned)\ (?:to|at)|defaults?\ to)
      | (?P<lasts>(?:expires?|times?\ out)\ (?:after|in)|(?:is|are)\ kept\ for|lasts?|runs?\ every)
      | (?P<takes>takes?(?:\ about)?)
      | (?P<costs>costs?)
      | (?P<at>is\ (?:at|on)\ version|is\ at\ \S*(?://\S+|localhost)\ :|is\ at)
    )""",
    re.VERBOSE,
)


class Quantity(NamedTuple):
    # The sentence's words, with `VALUE` and the unit in the number's place.
    rest: list[str]
    value: str


def quantity_in(words: list[str]) -> Quantity | None:
    if len(words) > _MAX_WORDS:
        return None
    words = [part for word in words for part in _parts(word)]
    for place, word in enumerate(words):
        if not (number := _NUMBER.fullmatch(_DIGITS.get(word, word))):
            continue
        currency, value, unit = number.groups()
        before, after = words[:place], [unit, *words[place + 1 :]] if unit else words[place + 1 :]
        kind = currency or ("v" if word[0] == "v" else "")
        if not kind and after and after[0] in _MILLISECONDS and re.fullmatch(r"\d{1,9}(\.\d+)?", value):
            kind, value, after = "ms", f"{float(value) * _MILLISECONDS[after[0]]:.0f}", after[1:]
        if _MORE.isdisjoint(after) and _has_one_value(before, kind, after):
            # "On port 80" and "on 80" are the same.
            lead = before[:-1] if before[-1] in ("port", "version") and before[1:] else before
            return Quantity([*lead, f"{VALUE}{kind.removeprefix('v')}", *after], value)
    return None


def _parts(word: str) -> list[str]:
    joined = _JOINED.fullmatch(word)
    return [part for part in joined.groups() if part] if joined else [word]


def _has_one_value(before: list[str], kind: str, after: list[str]) -> bool:
    if not before:
        return False
    lead = [word.lower() for word in before]
    if {"can", "will"} & {*lead}:
        return False
    if verb := _VERB.fullmatch(" ".join(lead)):
        needed = {
            "lasts": kind == "ms",
            "takes": kind == "ms" and not after,
            "costs": kind in ("$", "€", "£"),
        }
        needed["at"] = kind == "v" or lead[-1] in ("version", ":")
        return needed.get(verb.lastgroup or "", True)
    if lead[-1] == ":" and _is_in_use(lead[:-1], after):
        return True
    if lead[-1] in ("is", "are", ":", "="):
        return _is_setting(before[:-1], assigned=lead[-1] == "=")
    if len(lead) == 1 and not after:  # "Timeout 30", but "Port 80" may be one of a list.
        return lead[0] in ("timeout", "ttl", "limit", "maximum", "minimum", "threshold", "quota")
    if lead[-1] in ("has", "have", "use", "uses") and len(after) == 1 and after[0].lower() in _COUNTED:
        return not kind
    return _is_in_use(lead, after)


def _is_in_use(lead: list[str], after: list[str]) -> bool:
    """Whether the number is the version of a tool that something uses or needs."""
    if not lead or lead[-1] not in _TOOLS or not _TRYING.isdisjoint(lead + after):
        return False
    if len(lead) == 1:
        return after in (["is", "required"], ["is", "needed"])
    if lead[-2] in ("uses", "needs", "requires"):
        return len(lead) == 2 or lead[-3] in _PROGRAMS
    return lead[:-1] in (["use"], ["require"]) or lead[-3:-1] == ["image", "is"]


def _is_setting(subject: list[str], assigned: bool) -> bool:
    # In "the timeout for uploads" it is the timeout.
    ends = (place for place, word in enumerate(subject) if word in ("of", "for", "in", "on", "per"))
    phrase = subject[: next(ends, None)]
    names = [name.lower() for word in phrase for name in re.split(r"[_.-]|(?<=[a-z])(?=[A-Z])", word) if name]
    if names and names[-1] in _MILLISECONDS:  # timeout_ms
        names.pop()
    if not names or _is_one_of_several(names) or (assigned and phrase[-1].startswith("-")):
        return False
    return names[-1] in _SETTINGS or (not _ONLY.isdisjoint(names[:-1]) and _LABELS.isdisjoint(names))


def _is_one_of_several(names: list[str]) -> bool:
    """As in "an open port" and "a supported version"."""
    return _ONLY.isdisjoint(names) and any(
        name in _AMONG_OTHERS or (re.fullmatch(r".{2,}[^e]ed|.{3,}ing", name) and name not in _NOUNS)
        for name in names
    )
