"""This package holds the two databases, behind the few operations in which they differ."""
