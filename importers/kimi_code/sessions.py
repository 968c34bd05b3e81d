"""Which session a log is of. Only its path tells that, and `state.json` the rest."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from smithd.formats import NewSession, Source, Update
from smithd.model import JsonObject

from ..common.fields import as_object, as_text, digest
from ..common.logs import object_beside
from ..common.times import parse_time

_MANIFEST = "state.json"
_MAIN = "main"
_UNTITLED = "New Session"


def is_header(line: JsonObject) -> bool:
    return line.get("type") == "metadata" and line.keys() >= {"protocol_version", "created_at"}


def is_manifest(source: Source) -> bool:
    return source.filename == _MANIFEST and any(
        "createdAt" in each and _MAIN in as_object(each.get("agents")) for each in source.head
    )


def updates(source: Source) -> Iterator[Update]:
    for manifest in source.records():
        id = _id(PurePosixPath(source.name).parent.name, manifest)
        yield Update(id=id, title=_title(manifest), cwd=_folder(manifest))


def _id(folder: str, manifest: JsonObject) -> str:
    """The folder's name, unless that is an export's."""
    home = as_text(as_object(as_object(manifest.get("agents")).get(_MAIN)).get("homedir")) or ""
    first = as_text(manifest.get("id")) or PurePosixPath(home.replace("\\", "/")).parent.parent.name
    return folder if folder.startswith("session_") else first or folder


def _manifest(source: Source) -> JsonObject:
    is_in_place = source.path.parent.parent.name == "agents"
    return object_beside(source, source.path.parents[2] / _MANIFEST, "folder") if is_in_place else {}


def _title(manifest: JsonObject) -> str | None:
    title = as_text(manifest.get("title")) or as_text(manifest.get("customTitle"))
    return None if title == _UNTITLED else title


def _folder(manifest: JsonObject) -> str | None:
    return as_text(manifest.get("cwd")) or as_text(manifest.get("workDir"))


def describe(source: Source) -> NewSession | None:
    """A log that was taken out of its folder is known by the time in its header, if it has one."""
    parts = PurePosixPath(source.name).parts
    own_folder = next((line["cwd"] for line in source.head if as_text(line.get("cwd"))), None)
    # Later than the session's own start, so that a stray copy yields its traces to the session.
    begun = next((parse_time(line["created_at"]) for line in source.head if is_header(line)), None)
    if len(parts) < 4 or parts[-3] != "agents":
        id = begun and f"kimi-{digest(begun.isoformat())}"
        return NewSession(id=id, cwd=own_folder, created_at=begun) if id else None
    manifest = _manifest(source)
    top, agent = _id(parts[-4], manifest), parts[-2]
    origin = as_text(manifest.get("forkedFrom"))
    if agent == _MAIN:
        return NewSession(
            id=top,
            title=_title(manifest),
            cwd=_folder(manifest) or own_folder,
            created_at=parse_time(manifest.get("createdAt")) or begun,
            metadata={"forked_from": origin} if origin else None,
        )
    profiles = (as_text(line.get("profileName")) for line in source.head)
    return NewSession(
        id=f"{top}/{agent}",
        parent=top,
        agent=next(filter(None, profiles), None),
        cwd=own_folder or _folder(manifest),
        metadata={"forked_from": f"{origin}/{agent}"} if origin else None,
    )
