"""The executor and the values it works on. It does no I/O of its own."""
