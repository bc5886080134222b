"""Fetch, convert and serve a GGUF model on this machine."""

CONTEXT_TOKENS = 16_384
