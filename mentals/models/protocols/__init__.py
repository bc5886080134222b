"""How calls travel. Each protocol is a module with `write(request)` and `read(completion, request)`."""
