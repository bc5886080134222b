"""The HTTP APIs of model providers. Each has a folder, which alone knows its wire format."""
