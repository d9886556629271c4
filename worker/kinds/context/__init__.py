"""The jobs that serve search."""
