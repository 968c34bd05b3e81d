"""The way in to the daemon, for every front end and program."""
