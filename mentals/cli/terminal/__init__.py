"""The process's standard streams and signals."""
