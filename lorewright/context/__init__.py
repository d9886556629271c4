"""Search, embeddings, and the memory that goes into each turn's prompt."""
