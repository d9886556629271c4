"""Side Prompts, and the lorebook entries that they keep up to date."""
