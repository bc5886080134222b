"""A journal is a run on disk. This package records, reads, resumes and replays it."""
