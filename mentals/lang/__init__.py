"""This package turns the text of `.gen` files into a frozen `Program`.

It is pure: it reads no file or clock, and asks no model. `link.analyze` is the entry point.
"""
