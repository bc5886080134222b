"""This package fetches the agents that are imported from git repositories, and pins them."""
