"""Settings: their tables, where they are read from, and which source is trusted with a key."""
