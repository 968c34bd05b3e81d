"""Stored text in columns, measured in a terminal's cells."""

from collections import Counter
from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size

from smithd.text import one_line


def clipped(text: str, width: int) -> str:
    """One printable line of at most `width` cells."""
    line = one_line(text, max(width, 1) * 4)  # Combining marks take no cell.
    return line if cell_len(line) <= width else set_cell_size(line, max(width - 1, 0)).rstrip() + "…"


def padded(text: str, width: int) -> str:
    return set_cell_size(clipped(text, width), width)


def project_labels(projects: Iterable[str | None]) -> dict[str | None, str]:
    """Each project's last name, with as many folders before it as tell it from the others."""
    parts = {each: (each or "(no project)").replace("\\", "/").rstrip("/").split("/") for each in projects}
    labels: dict[str | None, str] = {}
    for depth in (1, 2, 3):
        ends = {project: "/".join(names[-depth:]) for project, names in parts.items()}
        uses = Counter(ends.values())
        labels = {project: end for project, end in ends.items() if end and uses[end] == 1} | labels
    return {project: labels.get(project, project or "(no project)") for project in parts}
