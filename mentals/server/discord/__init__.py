"""This package is a Discord bot, which runs one agent through the server's service."""
