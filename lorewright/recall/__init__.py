"""Search, embeddings, and the context of each turn."""
