"""Everything between a `Request` and a `Reply`: protocols, the client, the local model."""
