"""What the prompt of one turn is given. `turn.Turn` puts it together."""
