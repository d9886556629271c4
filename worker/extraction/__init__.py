"""Reading a passage for facts: which windows, which prompts, and what is saved."""
