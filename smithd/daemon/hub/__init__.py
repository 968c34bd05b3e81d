"""Several machines: tasks, locks and history, shared through a database server."""
