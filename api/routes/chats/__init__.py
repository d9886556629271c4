"""Routes for chats and their files."""
