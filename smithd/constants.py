"""Values of the model that the screen's first frame needs before msgspec loads."""

from datetime import timedelta

# The `name` of a subagent's prompts, which have the role `user` but are not a person's words.
PARENT_AGENT = "parent agent"
# A session that has waited longer has been passed over.
STILL_WAITING = timedelta(days=3)
