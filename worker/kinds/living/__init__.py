"""The jobs that write living memory, and their automation."""
