"""Policies around a model or an API, for rate limits, full contexts and refused features."""
