"""The characters of a group or a Narrator's story, and which book belongs to whom."""
