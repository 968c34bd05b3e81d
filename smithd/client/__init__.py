"""The daemon's client, for every front end and program."""
