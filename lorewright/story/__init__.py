"""The rules of a story and its memory. Pure functions and values: no I/O."""
