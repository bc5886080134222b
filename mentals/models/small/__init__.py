"""Help for small models, which the `schema` protocol reaches through `aids.SmallModelAids`.

Much of it rests on English regular expressions, and none of it applies to the other protocols.
"""
