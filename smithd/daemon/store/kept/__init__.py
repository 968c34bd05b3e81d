"""The agents' logs themselves, masked and packed, so that a better importer can read them again."""
