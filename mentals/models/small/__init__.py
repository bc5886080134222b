"""The `schema` protocol helps small models through `aids.SmallModelAids`.

Much of it rests on English regular expressions, and none of it applies to the other protocols.
"""
