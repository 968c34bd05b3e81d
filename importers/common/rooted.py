"""Trees of lines in which a null parent means the very start, as after an edit of the first prompt."""

from collections.abc import Callable, Iterator

from smithd.formats import Record, Source, State
from smithd.model import JsonObject

from .branches import Convert, Each, read_branching
from .fields import as_text
from .logs import from_first_message

_ROOT = "root"
_START = JsonObject()


def read_rooted(
    source: Source,
    state: State,
    converter: Callable[[Source, State], Convert],
    keys: Callable[[JsonObject], tuple[str, str]],
    each: Each = from_first_message,
) -> Iterator[Record]:
    """As `read_branching`. `keys` names the fields with a line's id and its parent's."""

    def link(line: JsonObject) -> tuple[str | None, str | None]:
        if line is _START:
            return _ROOT, None
        id, parent = keys(line)
        return as_text(line.get(id)), _ROOT if line.get(parent, "") is None else as_text(line.get(parent))

    def past_the_start(source: Source, state: State) -> Convert:
        convert = converter(source, state)
        return lambda line: [] if line is _START else convert(line)

    def from_the_start(source: Source, state: State, convert: Convert) -> Iterator[Record]:
        if not source.offset:
            convert(_START)
        return each(source, state, convert)

    return read_branching(source, state, past_the_start, link, from_the_start)
