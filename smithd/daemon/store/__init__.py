"""The database: its connections, its schema, and the SQL for sessions, traces and the index."""
