"""Routes for the Story screen and the story bible."""
