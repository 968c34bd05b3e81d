"""The search method and its filters."""

from typing import Literal

from msgspec import Struct

from smithd.model import Hit, HitType, Instant, JsonObject, Kind
from smithd.protocol.request import Limit, Page, Request, Result, method

Mode = Literal["fuzzy", "exact"]
# As a filter's `user`: only what belongs to no user.
NO_USER = ""


class Hits(Struct, Page[Hit]):
    """`corrections` maps each mistyped word to the words found in its place.

    `words` are the stretches of text that matched on this page, for highlighting them elsewhere.
    `narrowed` names the filters in force, those typed in the query too, as `name:value`. `dropped` are the
    words that some hits lack. With no hits, `suggestion` says what to try next.
    """

    hits: list[Hit]
    cursor: str | None = None
    corrections: dict[str, list[str]] = {}
    words: list[str] = []
    narrowed: list[str] = []
    dropped: list[str] = []
    suggestion: str | None = None


class Filtered(Request[Result], kw_only=True):
    """The filters, which apply before the limit. A session includes its subagents.

    So does a `user`. An empty one stands for what belongs to no user. The last six select whole sessions:
    those that worked on a branch, opened a pull request, changed a file, used a model, wait or have a star.
    """

    session: str | None = None
    project: str | None = None
    cwd: str | None = None
    source: str | None = None
    user: str | None = None
    agent: str | None = None
    host: str | None = None
    type: HitType | None = None
    role: str | None = None
    kind: Kind | Literal["title"] | None = None
    tool: str | None = None
    since: Instant | None = None
    until: Instant | None = None
    metadata: JsonObject | None = None
    success_only: bool = False
    failed_only: bool = False
    branch: str | None = None
    pr: str | None = None
    file: str | None = None
    model: str | None = None
    waiting: bool = False
    starred: bool = False


@method("search")
class Search(Filtered[Hits]):
    """Find text, best first. An empty query gives the newest.

    With `per_session`, each session appears once, by its best hit. With `shared`, the memories of no project
    or agent pass those two filters, and shared facts a `user`.
    `exclude_session` leaves out sessions and their subagents.
    """

    query: str = ""
    mode: Mode = "fuzzy"
    limit: Limit = 20
    cursor: str | None = None
    per_session: bool = False
    shared: bool = False
    exclude_session: str | list[str] | None = None
    with_content: bool = False
