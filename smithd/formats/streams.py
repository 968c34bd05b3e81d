"""A file's content as UTF-8, however it was packed and encoded."""

import codecs
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from smithd.text import encoding_of

CHUNK_BYTES = 1 << 16

_GZIP = b"\x1f\x8b"
# The second is a skippable frame, with which pzstd starts its files.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
# Logs pack very well, so packed bytes are unpacked a few at a time.
_PACKED_BYTES = 1024


class Damaged(Exception):
    """The rest of a file cannot be read. The message names the cause."""


def is_packed(start: bytes) -> bool:
    return start.startswith((_GZIP, *_ZSTD))


def is_utf8(start: bytes) -> bool:
    return encoding_of(start).startswith("utf-8")


def ends_lines_with_cr(start: bytes) -> bool:
    return b"\n" not in start and b"\r" in start.rstrip()


def utf8_chunks(raw: Iterator[bytes]) -> Iterator[bytes]:
    """The content, with LF or CRLF line endings. Raises `Damaged` after all that could be read."""
    start, chunks = _peek(raw)
    if is_packed(start):
        start, chunks = _peek(_unpacked(chunks, gzip=start.startswith(_GZIP)))
    if not is_utf8(start):
        texts = codecs.iterdecode(chunks, encoding_of(start), "replace")
        start, chunks = _peek(text.encode() for text in texts)
    if ends_lines_with_cr(start):
        chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
    return chunks


def file_chunks(path: Path) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, and all the chunks still."""
    start = b""
    try:
        while len(start) < CHUNK_BYTES and (chunk := next(chunks, None)) is not None:
            start += chunk
    except Damaged as damage:
        chunks = _raising(damage)
    return start, chain([start], chunks)


def _raising(damage: Damaged) -> Iterator[bytes]:
    yield b""
    raise damage


def _unpacked(chunks: Iterable[bytes], gzip: bool) -> Iterator[bytes]:
    """Every frame. The libraries' own readers drop a cut frame's start, or say nothing of the cut."""
    new_frame: Callable[[], Any]
    failure: type[Exception]
    if gzip:
        new_frame, failure = partial(zlib.decompressobj, zlib.MAX_WBITS | 16), zlib.error
    else:
        import zstandard

        new_frame, failure = zstandard.ZstdDecompressor().decompressobj, zstandard.ZstdError
    frame = None
    try:
        for chunk in chunks:
            for at in range(0, len(chunk), _PACKED_BYTES):
                packed = chunk[at : at + _PACKED_BYTES]
                # Zeros may pad a file after its last frame.
                while packed := packed if frame else packed.lstrip(b"\0"):
                    frame = frame or new_frame()
                    yield frame.decompress(packed)
                    packed, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except failure as error:
        raise Damaged(f"the compressed data is damaged ({error})") from None
    if frame:
        raise Damaged("the compressed data is cut off")


class ChunkFile(io.RawIOBase):
    """Chunks as a file, which ends where they are damaged."""

    def __init__(self, chunks: Iterator[bytes], on_damage: Callable[[Damaged], None]) -> None:
        self._chunks = chunks
        self._on_damage = on_damage
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            while not self._rest:
                self._rest = memoryview(next(self._chunks))
        except StopIteration:
            return 0
        except Damaged as damage:
            self._on_damage(damage)
            return 0
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
