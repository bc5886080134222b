"""This package assembles one run of a program, resumes it, and describes its result."""
