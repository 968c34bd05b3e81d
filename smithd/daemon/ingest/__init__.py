"""Importing logs: finding them, parsing them in workers, and storing what they yield."""
