"""Care of the store: forgetting, masking anew, backups, checks and repair."""
