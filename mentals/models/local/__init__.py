"""Fetching, converting and serving a GGUF model on this machine."""
