"""The memory that goes into one turn's prompt. `turn.Turn` assembles it."""
