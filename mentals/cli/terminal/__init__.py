"""These modules handle the process's standard streams and signals."""
