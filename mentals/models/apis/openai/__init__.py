"""OpenAI's wire format, which most other providers and local servers accept too."""
