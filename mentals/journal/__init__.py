"""A run on disk: recording it, reading it, going on from it and replaying it."""
