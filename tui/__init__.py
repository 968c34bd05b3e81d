"""The search screen."""

import os

# Textual draws on a timer, whose rate it reads when it loads. At its own 60, each key waits too long.
os.environ.setdefault("TEXTUAL_FPS", "250")
