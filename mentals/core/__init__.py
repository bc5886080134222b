"""The executor runs a program. It does no I/O, and reaches the outside only through its ports."""
