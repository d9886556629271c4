"""Routes for settings, profiles, prompts and regex scripts."""
