"""Living memory: what is known at this point of a story, worked out from revisions that name their sources."""
