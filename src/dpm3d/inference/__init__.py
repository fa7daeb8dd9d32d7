"""The engine: it scores stars over a pyramid, and knows nothing of how they were learned."""
