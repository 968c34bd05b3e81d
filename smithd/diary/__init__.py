"""The signed diary. It works on files alone, with no daemon."""
