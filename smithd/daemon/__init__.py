"""The process that owns the database and serves the socket. All that runs in it lies in this folder."""
