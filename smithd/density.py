"""Counting the values of JSON without parsing it. Parsed, `{},` takes twenty-five times its size."""

_PIECE_BYTES = 1 << 16


class Outline:
    """Follows JSON that comes in pieces, which may end anywhere."""

    def __init__(self) -> None:
        self._in_string = self._in_escape = False

    def of(self, piece: bytes) -> bytes:
        """The piece with zeros for what is inside its strings."""
        if self._in_escape:
            piece = b"." + piece[1:]
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"..").replace(b'\\"', b"..")
        self._in_escape = piece.endswith(b"\\")
        parts = piece.split(b'"')
        strings = slice(not self._in_string, None, 2)
        parts[strings] = map(bytes, map(len, parts[strings]))
        self._in_string ^= len(parts) % 2 == 0
        return b'"'.join(parts)


def count_values(outline: bytes) -> int:
    """Each value but the first follows one of these marks. Strings with none between them count too."""
    return max(sum(map(outline.count, (b",", b"[", b"{"))), outline.count(b'"') // 4)


def has_more_values(data: bytes | bytearray, limit: int) -> bool:
    if len(data) <= limit:
        return False
    outline, count = Outline(), 0
    for start in range(0, len(data), _PIECE_BYTES):
        count += count_values(outline.of(bytes(data[start : start + _PIECE_BYTES])))
        if count > limit:
            return True
    return False
