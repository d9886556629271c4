"""Routes for the service itself."""
