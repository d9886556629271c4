"""Routes for Memory Books."""
