"""What the agents did over time: digests, statistics, and following them live."""
