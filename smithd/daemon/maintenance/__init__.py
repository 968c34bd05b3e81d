"""Maintenance: forgetting, redacting, backups, checks and repair."""
