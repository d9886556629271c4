"""The memory that one turn's prompt is given. `turn.Turn` assembles it."""
