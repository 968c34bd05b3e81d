"""Tasks and locks: each piece of work done once, among many agents."""
