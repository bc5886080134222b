"""These modules do the work of the larger commands. Each is imported at its first use."""
