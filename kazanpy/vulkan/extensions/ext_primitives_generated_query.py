"""Queries that count the primitives of a stream, whether or not they are captured."""

FEATURES = [
    "primitivesGeneratedQuery",
    "primitivesGeneratedQueryWithRasterizerDiscard",
    "primitivesGeneratedQueryWithNonZeroStreams",
]
