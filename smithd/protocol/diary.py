"""The index of the signed diaries."""

from smithd.protocol.request import Request, method
from smithd.protocol.traces import Added


@method("diary.index", owner_only=True)
class IndexDiary(Request[Added]):
    """Make the entries of a `diarium` folder searchable, if their seals hold. `smith diary` calls this."""

    folder: str
