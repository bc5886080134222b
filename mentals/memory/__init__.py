"""This package keeps collections and the index of notes, in SQLite or PostgreSQL.

All of it is synchronous, apart from `service`, through which a run uses it.
"""
