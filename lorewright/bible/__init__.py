"""The story bible: all that is remembered of a story, as the Story screen shows it and as a document."""
