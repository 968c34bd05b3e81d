"""Getting back into a session: in its own agent or another, from its log or from what smith has stored."""
