"""Memory Books: lorebook entries, the messages that they cover, and the hiding of those messages."""
