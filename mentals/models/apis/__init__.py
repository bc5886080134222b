"""Each HTTP API of a model provider has a folder here, which alone knows its wire format."""
