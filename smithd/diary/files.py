"""Reading and writing the diary's small files."""

import json
import os
from pathlib import Path
from typing import Any

from smithd.errors import ValidationError
from smithd.text import encoding_of


def read_text(path: Path) -> str:
    return decoded(path.read_bytes(), str(path))


def decoded(data: bytes, name: str) -> str:
    try:
        return data.decode(encoding_of(data))
    except UnicodeError as error:
        raise ValidationError(f"{name} is not text in UTF-8: {error}") from None


def read_object(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"{path} is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise ValidationError(f"{path} must hold a JSON object")
    return found


def write_json(path: Path, value: object, compact: bool = False) -> None:
    """All of it or nothing, also through a power cut."""
    separators = (",", ":") if compact else None
    text = json.dumps(value, ensure_ascii=False, separators=separators, indent=None if compact else 2)
    partial = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with partial.open("xb") as file:
            file.write(text.encode(errors="replace") + b"\n")
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
