"""This package declares the settings, reads them, and decides which source is trusted."""
