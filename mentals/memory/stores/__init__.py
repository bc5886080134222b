"""The two databases, behind the few operations in which they differ."""
