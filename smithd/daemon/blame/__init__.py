"""From code to the conversation that wrote it."""
