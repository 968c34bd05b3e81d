"""The export: what the filters select, as records that an import restores whole."""
