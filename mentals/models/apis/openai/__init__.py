"""OpenAI's wire format, which most other providers and local servers accept too."""

PROVIDER = "openai"  # labels the opaque data that comes through this API
