"""The members of a zip, read in place."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from smithd.errors import ValidationError
from smithd.formats.allowance import spend
from smithd.formats.streams import CHUNK_BYTES, Damaged

_ENCRYPTED = 1


class Member:
    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        self._archive = archive
        self._info = info
        self.name = info.filename

    def chunks(self) -> Iterator[bytes]:
        spend(None)
        try:
            with self._archive.open(self._info) as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise Damaged(f"it cannot be unpacked ({error})") from None

    def offset_after(self, size: int) -> int:
        """About where in the archive the member's first `size` bytes end."""
        info = self._info
        return info.header_offset + size * info.compress_size // max(info.file_size, 1)


def members_of(path: Path) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(path)  # It closes itself when the last of its members is dropped.
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise ValidationError("the zip is cut off or damaged; download or pack it again") from None
    files = [info for info in archive.infolist() if not info.is_dir()]
    for info in sorted(files, key=lambda info: info.header_offset):
        if not info.flag_bits & _ENCRYPTED:
            yield Member(archive, info)
    if any(info.flag_bits & _ENCRYPTED for info in files):
        raise ValidationError("the zip needs a password; unpack it and import the folder")
