"""What Claude Code's lines say about their sessions: id, folder, branch, agent and title."""

import re
from typing import Any

from smithd.formats import NewSession, Record, Source, State, TitleHint
from smithd.model import JsonObject

from ..common.fields import BadRecord, as_object, as_text, digest
from ..common.logs import UUID, object_beside

TITLE_KEYS = {"ai-title": "aiTitle", "custom-title": "customTitle"}


class Sessions:
    """The state's `sessions` has, for each one yielded, digests of what is known of it."""

    def __init__(self, source: Source, state: State) -> None:
        self.source = source
        self.state = state
        self.known: dict[str, JsonObject] = state.setdefault("sessions", {})
        # The lines that a fork copied may bear its parent's id, so the file's name comes first.
        name = source.filename.partition(".")[0]
        self.file_id = name if UUID.fullmatch(name) else None
        self.described: tuple[Any, ...] = ()

    def id_of(self, line: JsonObject) -> str:
        if line.get("isSidechain") is True:
            return f"{self.parent_id(line)}/{as_text(line.get('agentId')) or 'sidechain'}"
        return self.file_id or self.parent_id(line)

    def parent_id(self, line: JsonObject) -> str:
        found = self.file_id or as_text(line.get("sessionId"))
        if not found:
            raise BadRecord("`sessionId` is missing or not text")
        return found

    def describe(self, line: JsonObject, session: str) -> list[Record]:
        """The session, if it is new or the line tells something new about it."""
        facts = (session, line.get("gitBranch"), line.get("cwd"), line.get("attributionAgent"))
        if facts == self.described:
            return []
        self.described = facts
        is_new = session not in self.known
        known = self.known.setdefault(session, {})
        news = NewSession(id=session)
        cwd = as_text(line.get("cwd"))
        # A line's folder follows each `cd`. A session resumes in the one that its log's is named after.
        if cwd and ("cwd" not in known or (known["cwd"] != digest(cwd) and self.is_named_after(cwd))):
            news.cwd, known["cwd"] = cwd, digest(cwd)
        branch = as_text(line.get("gitBranch"))
        # `HEAD` stands for no branch, as during a rebase.
        if branch and branch != "HEAD" and known.get("branch") != digest(branch):
            news.branch, known["branch"] = branch, digest(branch)
        if line.get("isSidechain") is True:
            if is_new:
                news.parent, news.agent = self.parent_id(line), self.agent_type(line)
            if "agent" not in known and (agent := news.agent or as_text(line.get("attributionAgent"))):
                news.agent, known["agent"] = agent, True
        elif is_new:
            origin = as_object(line.get("forkedFrom")).get("sessionId") or line.get("sessionId")
            if as_text(origin) and origin != session:
                news.metadata = {"forked_from": origin}
        records: list[Record] = [news] if is_new or news != NewSession(id=session) else []
        if is_new and self.state.pop("early_title", False):
            # The state may not hold the text of a title that came before the first message.
            for earlier in self.source.head:
                if earlier.get("type") in ("ai-title", "custom-title"):
                    records += self.titles(earlier)
        return records

    def is_named_after(self, folder: str) -> bool:
        return re.sub("[^a-zA-Z0-9]", "-", folder) == self.source.found_at.parent.name

    def moved(self, line: JsonObject) -> list[Record]:
        session, cwd = self.file_id or as_text(line.get("sessionId")) or "", as_text(line.get("relocatedCwd"))
        if not cwd or session not in self.known:
            return []
        self.known[session]["cwd"] = digest(cwd)
        return [NewSession(id=session, cwd=cwd)]

    def agent_type(self, line: JsonObject) -> str | None:
        agent_id = as_text(line.get("agentId")) or ""
        if agent_id.startswith("acompact-"):
            return "compact"
        sidecar = self.source.path.with_suffix(".meta.json")
        return as_text(object_beside(self.source, sidecar, "agent's type").get("agentType"))

    def titles(self, line: JsonObject) -> list[Record]:
        kind = as_text(line.get("type"))
        if kind == "summary":
            leaf, title = as_text(line.get("leafUuid")), as_text(line.get("summary"))
            return [TitleHint(trace=leaf, title=title)] if leaf and title else []
        if kind not in TITLE_KEYS or not (title := as_text(line.get(TITLE_KEYS[kind]))):
            return []
        session = self.file_id or as_text(line.get("sessionId")) or next(iter(self.known), "")
        known = self.known.get(session)
        if known is None:
            self.state["early_title"] = True
            return []
        if kind == "custom-title":
            known["custom_title"] = True
        elif "custom_title" in known:
            return []
        if known.get("title") == digest(title):
            return []
        known["title"] = digest(title)
        return [NewSession(id=session, title=title)]
