"""Routes for search and each turn's context."""
