"""What a user does to living memory: editing, renaming, forgetting, and playing in read-only mode."""
