"""Tests of agents: NAME.test.toml, its recordings, and running it in a scratch folder."""
