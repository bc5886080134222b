"""Middleware wraps a model or an API, to handle rate limits, full contexts and refused features."""
