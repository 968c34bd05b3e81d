"""What happened in a session, worked out from its traces alone. Nothing here does I/O."""
