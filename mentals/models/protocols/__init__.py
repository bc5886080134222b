"""How calls travel. A protocol is a module that can `write` a request and `read` its reply."""
