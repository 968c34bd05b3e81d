"""Keeps from the streaming parser the JSON that it cannot take."""

from itertools import accumulate

from smithd.formats.streams import Damaged

# Its time and memory grow with the square of the depth.
MAX_DEPTH = 256
# An integer that Python refuses to convert crashes it, and Python can be set to refuse more than this.
MAX_DIGITS = 640

# Brackets as steps of +1 and -1, in signed bytes.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class Guard:
    """Follows JSON that comes in pieces, none of which ends within an escape or a number."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False

    def safe_part(self, piece: bytes) -> tuple[bytes, Damaged | None]:
        """All of the piece, or else what lies before the last comma ahead of a fault, and that fault."""
        if (fault := self._enter(piece)) is None:
            return piece, None
        size = 0
        for part in piece.split(b","):
            if first := self._enter(part):
                return piece[:size], first
            size += len(part) + 1
        return b"", fault

    def _enter(self, piece: bytes) -> Damaged | None:
        """Move past a piece, unless it has a fault. Only what is outside strings counts."""
        parts = piece.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')
        bare = b" ".join(parts[self._in_string :: 2])
        if b"0" * (MAX_DIGITS + 1) in bare.translate(_ZEROS):
            return Damaged(f"a number has over {MAX_DIGITS} digits")
        steps = memoryview(bare.translate(_STEPS, _NO_BRACKETS)).cast("b")
        depths = list(accumulate(steps, initial=self._depth))
        if max(depths) > MAX_DEPTH:
            return Damaged(f"the JSON is nested over {MAX_DEPTH} deep")
        self._depth = depths[-1]
        self._in_string ^= len(parts) % 2 == 0
        return None
