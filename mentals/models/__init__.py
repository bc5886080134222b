"""Turn the executor's `Request` into a `Reply`.

A protocol writes the request as a `ChatRequest`, and an API sends that to a provider. Middleware
wraps both, to cope with what a model or its server cannot do.
"""
