"""Judging a model's prose by comparing it with the prompt that it answers."""
