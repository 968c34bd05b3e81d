VERSION = "0.2.0"

# Rises only when an older client could no longer talk to this daemon.
PROTOCOL = 1
