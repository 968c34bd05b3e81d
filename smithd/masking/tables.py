"""Secrets whose name stands above them: in a table's column, or in a Kubernetes Secret."""

import re
from collections.abc import Iterator

from smithd.masking import names, values
from smithd.masking.shapes import Span

_HEADING = re.compile(r"""[ *`"]{0,60}+([A-Za-z_][\w -]{0,40})[ *`"]{0,60}+\r?""")
_REST_OF_HEADINGS = re.compile(r"""[\w *`"|,\t-]{0,300}+\r?\n""")
_CELL = re.compile(r"""[ *`"']{0,60}+([^\s*`"'\\]{4,}+)[ *`"']{0,200}+\r?""")
_INSERT = re.compile(r"""[\w.`"]{1,80} ?\(([\w\s,`"]{1,600})\)\s{1,20}(?i:values)""")
_ROW = re.compile(r"[\s,]{0,40}+\(((?:'[^'\n]{0,500}+'|[^'()]|\(\)){1,2000}+)\)")
_SQL_VALUE = re.compile(r"\s*+(?:'([^']*+)'|[^,]++)\s*+,?")
_DATA = re.compile(
    r"^(?P<indent>[+ ]{0,20}+)(?:data|stringData):\r?\n((?:(?P=indent) .*+\n?)++)", re.MULTILINE
)
_DATUM = re.compile(r"""^[+ ]++[\w.-]{1,100}+: ++["']?([^\s"']{4,}+)["']?\r?$""", re.MULTILINE)
_LONGEST_HEADING = 300


def column(text: str, start: int, end: int) -> Iterator[Span]:
    """Below a telling name in the first row of a table in Markdown, CSV or a database's shell."""
    if not (rest := _REST_OF_HEADINGS.match(text, end)):
        return
    first, place = text.rfind("\n", max(start - _LONGEST_HEADING, 0), start) + 1, rest.end()
    if start - first > _LONGEST_HEADING:
        return
    line = text[first : place - 1]
    separator = next((each for each in "|,\t" if each in line.strip()[:-1]), None)
    if not separator:
        return
    headings, index = line.split(separator), text.count(separator, first, start)
    heading = _HEADING.fullmatch(headings[index])
    name = names.meaning(heading[1]) if heading else None
    if (
        not name
        or name.doubt == "much"
        or not all(_HEADING.fullmatch(each) for each in headings if each.strip())
    ):
        return
    above = text[max(first - _LONGEST_HEADING, 0) : max(first - 1, 0)].rpartition("\n")[2]
    if above.count(separator) == len(headings) - 1:
        return  # It is not the first row.
    # Names with commas or tabs may be code.
    if separator != "|" and (line != line.strip(" \t") or ", " in line or not headings[-1].strip()):
        return
    while place < len(text):
        stop = text.find("\n", place) % (len(text) + 1)
        cells = text[place:stop].split(separator)
        if len(cells) == len(headings):
            cell = _CELL.fullmatch(cells[index])
            if cell and (kind := values.secret_kind(name, cell[1], "text")):
                offset = place + sum(map(len, cells[:index])) + index
                yield offset + cell.start(1), offset + cell.end(1), kind
        elif place != rest.end() or not text.startswith(("--", "+-"), place):
            return
        place = stop + 1


def inserted(text: str, start: int, end: int) -> Iterator[Span]:
    """After INSERT INTO."""
    if not (found := _INSERT.match(text, end)):
        return
    columns, place = [names.meaning(each) for each in found[1].split(",")], found.end()
    while any(columns) and (row := _ROW.match(text, place)):
        for name, value in zip(columns, _SQL_VALUE.finditer(text, *row.span(1)), strict=False):
            if name and value[1] and (kind := values.secret_kind(name, value[1], "quoted")):
                yield *value.span(1), kind
        place = row.end()


def manifests(text: str) -> Iterator[Span]:
    """The data of each YAML document that is a Secret."""
    for document in re.finditer(r"(?s).+?(?:\n---|\Z)", text):
        if re.search(r"kind: Secret\r?(?:\n|\Z)", document[0]) and "kind: ConfigMap" not in document[0]:
            for data in _DATA.finditer(text, *document.span()):
                for datum in _DATUM.finditer(text, *data.span(2)):
                    if not values.stands_in(datum[1]):
                        yield *datum.span(1), "secret"
