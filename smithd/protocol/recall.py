"""Recall, and the vectors that let it go by meaning."""

from typing import Annotated

from msgspec import Meta, Struct

from smithd.model import Count, Hit, Id
from smithd.protocol.request import Limit, Page, Request, method
from smithd.protocol.search import Filtered
from smithd.protocol.traces import Added

Vector = Annotated[list[float], Meta(min_length=1, max_length=8192)]


class Piece(Hit, kw_only=True):
    """A hit with its text. `omitted` is how many characters the budget left out of `content`.

    `request` is one line of what the person had asked for, where the hit is part of the reply.
    """

    content: str
    omitted: int = 0
    request: str | None = None


class Recalled(Struct, Page[Piece]):
    """`text` is ready for a prompt, and empty when nothing is relevant.

    `warning` says why meaning was left out, if it is turned on and could not be used. `profile` is the start
    of `text` that has the pinned facts.
    """

    hits: list[Piece]
    text: str
    warning: str | None = None
    profile: str = ""


class Semantic(Struct):
    """`model` is null while smith makes no vectors itself. `problem` is why embedding has stopped."""

    model: str | None
    dimensions: int | None
    embedded: int
    waiting: int
    problem: str | None = None


class TraceName(Struct, forbid_unknown_fields=True):
    session: Id
    id: Id


class TraceVector(TraceName):
    vector: Vector


@method("recall")
class Recall(Filtered[Recalled]):
    """Find the pieces of the past that bear on a question, best first.

    `text` has at most `budget` characters. `exclude_session` leaves out sessions and their subagents,
    `exclude_traces` what the prompt has anyway, and `exclude_question` prompts that only ask the same.
    `vector` is the question's own, for callers who bring their vectors.
    `strict` gives only conclusions on the query's very subject, for text that nobody asked for.
    With `profile`, the text begins with the user's pinned facts, and has no superseded fact.
    """

    query: str
    limit: Limit = 4
    budget: Count = 6000
    exclude_session: str | list[str] | None = None
    exclude_traces: Annotated[list[TraceName], Meta(max_length=10_000)] = []
    vector: Vector | None = None
    exclude_question: bool = False
    strict: bool = False
    profile: bool = False


@method("semantic.enable", owner_only=True)
class EnableSemantic(Request[Semantic]):
    """Embed what people and agents said, with the ONNX model in `folder`. Another model starts over.

    The daemon downloads nothing: `smith semantic enable` fetches a model by its name. `name` is for display.
    Some models want a prefix before each question, or before each stored text.
    """

    folder: str
    name: str | None = None
    query_prefix: str = ""
    text_prefix: str = ""


@method("semantic.disable", owner_only=True)
class DisableSemantic(Request[Semantic]):
    """Stop embedding, and delete all vectors."""


@method("semantic.status")
class GetSemantic(Request[Semantic]):
    """Tell the model, and how far embedding has come."""


@method("vectors.add")
class AddVectors(Request[Added]):
    """Store your own vectors for traces, all or none. All vectors of a store have one length."""

    vectors: list[TraceVector]
