"""Hand-over notes, written from a session's own traces."""
