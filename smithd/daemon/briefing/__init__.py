"""What an agent is told at its start, and who is asking."""
