"""Inline summaries in the database. A fold is a fact of living memory, so it follows branches and undo."""
