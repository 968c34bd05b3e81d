"""What the past advises: fixes for an error, who changed a file, and a brief for a new session."""
