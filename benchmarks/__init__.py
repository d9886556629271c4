"""Measurements, each with its baseline in the same run. See docs/figures.md."""
