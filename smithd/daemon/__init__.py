"""The process that owns the database and serves the socket."""
