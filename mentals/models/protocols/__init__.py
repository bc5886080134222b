"""A protocol decides how a model is told to make calls, and how its replies are read.

Each is a module with the functions `write` and `read`; see `reading.CallProtocol`.
"""
