"""The ways in which a model is told to make calls, and in which its replies are read.

A protocol is a module with the functions `write` and `read`; see `reading.CallProtocol`.
"""
