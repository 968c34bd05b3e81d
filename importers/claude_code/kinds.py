"""The types of Claude Code's lines that are no part of a conversation."""

from smithd.model import JsonObject

from ..common.fields import as_text

# The subtypes of `system` lines that the person sees in the conversation.
SHOWN = ("away_summary", "api_refusal", "error")
EMPTY_BLOCKS = ("text", "thinking", "redacted_thinking", "fallback")

_BOOKKEEPING = frozenset(
    """
    agent-color agent-name agent-setting ai-title atis-latch attachment attribution-snapshot bridge-session
    content-replacement custom-title file-history-delta file-history-snapshot frame-link last-prompt mode
    permission-mode relocated result started summary tag worktree-state
    system/api_error system/bridge_status system/compact_boundary system/informational
    system/microcompact_boundary system/model_refusal_fallback system/session_start system/stop_hook_summary
    system/turn_duration system/
    """.split()  # noqa: SIM905
)


def unknown_type(line: JsonObject) -> str | None:
    """The type of a line that has given nothing, unless it is known to hold nothing."""
    kind = as_text(line.get("type")) or "none"
    name = f"system/{as_text(line.get('subtype')) or ''}" if kind == "system" else kind
    return None if name in _BOOKKEEPING else name
