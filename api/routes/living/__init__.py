"""Routes for living memory."""
