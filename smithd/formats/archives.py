"""The members of a zip, read in place, and those of the zips in it."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from smithd.errors import ValidationError
from smithd.formats.allowance import spend
from smithd.formats.source import Source
from smithd.formats.streams import CHUNK_BYTES, Damaged

_ENCRYPTED = 1
# Of the zips within one zip: how deep they lie, how many they are, and their size together.
MAX_DEPTH, MAX_INNER, MAX_INNER_BYTES = 3, 1000, 16 << 30


class Member:
    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, outer: "Member | None") -> None:
        self._archive = archive
        self._info = info
        self._outer = outer
        self.name: str = f"{outer.name}/{info.filename}" if outer else info.filename
        self.depth: int = outer.depth + 1 if outer else 1

    def chunks(self) -> Iterator[bytes]:
        spend(None)
        try:
            with self._archive.open(self._info) as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise Damaged(f"it cannot be unpacked ({error})") from None

    def beside(self, name: str) -> "Member | None":
        """The member of this name in the same zip."""
        inner = name.removeprefix(f"{self._outer.name}/") if self._outer else name
        info = self._archive.NameToInfo.get(inner)
        return Member(self._archive, info, self._outer) if info and not info.flag_bits & _ENCRYPTED else None

    def offset_after(self, size: int) -> int:
        """About where in the outermost archive the member's first `size` bytes end."""
        info = self._info
        offset = info.header_offset + size * info.compress_size // max(info.file_size, 1)
        return self._outer.offset_after(offset) if self._outer else offset


class MemberSource(Source):
    """Its `path` goes on below the zip's, as if that were a folder."""

    def __init__(self, archive: Path, member: Member) -> None:
        super().__init__(Path(f"{archive}/{member.name}"))
        self.name = f"{archive}/{member.name}"
        self.is_member = True
        self._archive = archive
        self._member = self._own = member

    def beside(self, path: Path) -> Source | None:
        """Only within the zip: what lies around that has nothing to do with the log."""
        member = self._own.beside(str(path).removeprefix(f"{self._archive}/"))
        return MemberSource(self._archive, member) if member else None


def members_of(path: Path) -> Iterator[Member]:
    """What cannot be opened is reported after all the rest."""
    walk = _Walk()
    yield from walk.members(path, None)
    if walk.problems:
        raise ValidationError("; ".join(walk.problems[:3]))


class _Walk:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._inner = self._inner_bytes = 0

    def members(self, file: Path | IO[bytes], outer: Member | None) -> Iterator[Member]:
        name = f"{outer.name} in it" if outer else "the zip"
        try:
            archive = zipfile.ZipFile(file)  # It closes itself when the last of its members is dropped.
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            self.problems.append(f"{name} is cut off or damaged; download or pack it again")
            return
        files = [info for info in archive.infolist() if not info.is_dir()]
        for info in sorted(files, key=lambda info: info.header_offset):
            if info.flag_bits & _ENCRYPTED:
                continue
            member = Member(archive, info, outer)
            # Finder packs a note of this name beside each file.
            if info.filename.lower().endswith(".zip") and not info.filename.startswith("__MACOSX/"):
                yield from self._inside(member, info.file_size)
            else:
                yield member
        if any(info.flag_bits & _ENCRYPTED for info in files):
            self.problems.append(f"{name} needs a password; unpack it and import the folder")

    def _inside(self, member: Member, size: int) -> Iterator[Member]:
        self._inner, self._inner_bytes = self._inner + 1, self._inner_bytes + size
        if member.depth >= MAX_DEPTH or self._inner > MAX_INNER or self._inner_bytes > MAX_INNER_BYTES:
            self.problems.append(
                f"{member.name} in it is past smith's limit for zips within a zip ({MAX_DEPTH} deep, "
                f"{MAX_INNER:,} of them, {MAX_INNER_BYTES >> 30} GB); unpack it and import the folder"
            )
            return
        # A zip is read from its end and in jumps, which a packed stream cannot do quickly.
        with tempfile.TemporaryFile() as file:
            try:
                file.writelines(member.chunks())
            except Damaged as damage:
                self.problems.append(f"{member.name} in it is left out: {damage}")
                return
            yield from self.members(file, member)
