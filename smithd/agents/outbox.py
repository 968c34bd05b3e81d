"""Messages that the daemon could not take. They wait in files, and any later agent stores them."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from smithd.agents.history import AgentHistory
from smithd.config import MaskingConfig, load_config
from smithd.errors import ConflictError, LimitError, ValidationError
from smithd.masking import masker_for
from smithd.model import NewTrace
from smithd.text import well_formed

log = logging.getLogger("smithd")


class _Waiting(Struct):
    labels: dict[str, Any]
    trace: NewTrace


class Outbox:
    def __init__(self, history: AgentHistory) -> None:
        self._history = history
        self._places = places = history.client.places
        # Another's daemon must get only what was meant for it.
        daemon = hashlib.sha256(os.fsencode(places.socket)).hexdigest()[:16] if places.external else ""
        self._folder = Path(places.home, "outbox", daemon)
        self._own: dict[str | None, Path] = {}

    def put(self, trace: NewTrace) -> None:
        if trace.id in self._own:
            return
        try:
            masking = load_config(self._places.config).masking
        except ValidationError:  # That may be why no daemon starts.
            masking = MaskingConfig()
        masker = masker_for(masking)
        content, parts = masker.text(well_formed(trace.content)), masker.json(trace.parts)
        safe = msgspec.structs.replace(trace, content=content, parts=parts)
        self._places.create()
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{trace.created_at:%Y%m%d%H%M%S%f}-{trace.id}"
        draft.write_bytes(msgspec.json.encode(_Waiting(self._history.labels, safe)))
        self._own[trace.id] = draft.replace(draft.with_suffix(".json"))

    def drop(self, trace: NewTrace) -> None:
        if file := self._own.pop(trace.id, None):
            file.unlink(missing_ok=True)

    def deliver(self) -> None:
        """Store what other agents have left. A trace has its id, so two may deliver it."""
        client = self._history.client
        for file in sorted({*self._folder.glob("*.json")} - {*self._own.values()}):
            with suppress(FileNotFoundError):
                try:
                    waiting = msgspec.json.decode(file.read_bytes(), type=_Waiting)
                    AgentHistory(waiting.trace.session, client=client, **waiting.labels).open()
                    client.traces.add_many([waiting.trace])
                except (ConflictError, LimitError, ValidationError, msgspec.DecodeError) as error:
                    log.warning("smith refused a message that an earlier agent left: %s", error)
                file.unlink()
