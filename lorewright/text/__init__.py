"""Functions on plain text that every feature uses."""
