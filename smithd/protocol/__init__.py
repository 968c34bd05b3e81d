"""What client and daemon say to each other. Nothing here does I/O."""
