"""Extraction: what a model is shown beside a passage, and how its reply becomes revisions."""
