"""Inline summaries. A fold is a summary that stands in for a run of messages, which stay where they are."""
