"""This folder holds the chat completions API, which most providers and local servers accept."""
