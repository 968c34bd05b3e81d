"""What search, recall and fixes share: the forms of a word, and where they stand."""
