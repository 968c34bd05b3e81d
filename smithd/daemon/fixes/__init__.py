"""Earlier failures like an error, and what cured them."""
