"""What the agents did over time: digests, statistics, who changed a file, and following them live."""
