"""Log a conversation with a tool call, read it back, and summarise it."""

from smithd import AgentHistory, Client

with Client.temporary() as smith:  # Without `client`, a history uses the user's own store.
    history = AgentHistory("deploy", agent="builder", project="shop", client=smith)
    history.log_turn("user", "Why does the build fail on arm64?")
    history.add_trace("assistant", "cargo build", kind="tool_call", name="shell", call_id="c1")
    history.add_trace("tool", "error: expected u8, found i8", name="shell", call_id="c1", success=False)
    history.log_turn("assistant", "char is unsigned there. Use c_char.", {"duration_ms": 1840})

    for trace in history.recent(10):
        print(f"{trace.role} ({trace.kind}): {trace.content}")
    print()
    print(history.summarize())
