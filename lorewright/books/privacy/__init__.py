"""Keeping a story's secrets out of the lorebook entries that several speakers read."""
