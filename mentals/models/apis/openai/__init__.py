"""This folder holds OpenAI's wire format, which most providers and local servers accept."""

PROVIDER = "openai"  # labels the opaque data that comes through this API
