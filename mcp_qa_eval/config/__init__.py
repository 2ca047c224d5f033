"""Settings, from flags, variables and files."""
