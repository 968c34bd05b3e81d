"""The door for log formats: smith's own importers and plug-ins both come through it.

A format is a `Format` named in the entry-point group `smith.importers`. It only parses: it reads a
`Source`, yields records, and never sees smith's database.
"""

from smithd.formats.interface import (
    Amendment,
    Copy,
    Format,
    Guess,
    Inherits,
    Item,
    Record,
    State,
    TitleHint,
    Update,
    installed_formats,
)
from smithd.formats.source import Source
from smithd.formats.writing import Called, Conversation, Said, Step, Writer, Written
from smithd.model import PARENT_AGENT, NewSession, NewTrace, Usage

__all__ = [
    "PARENT_AGENT",
    "Amendment",
    "Called",
    "Conversation",
    "Copy",
    "Format",
    "Guess",
    "Inherits",
    "Item",
    "NewSession",
    "NewTrace",
    "Record",
    "Said",
    "Source",
    "State",
    "Step",
    "TitleHint",
    "Update",
    "Usage",
    "Writer",
    "Written",
    "installed_formats",
]
