"""Each HTTP API of a model provider has a module here, which alone knows its wire format."""
