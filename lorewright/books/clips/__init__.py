"""Clips, which keep chosen text word for word, and Topical Clips, which a model writes."""
