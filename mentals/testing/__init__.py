"""This package runs the tests of agents in NAME.test.toml, and keeps their recordings."""
