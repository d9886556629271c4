"""The jobs that write lorebook entries, and their automation."""
