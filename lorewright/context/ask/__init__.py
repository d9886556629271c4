"""Ask the story: what a model is shown to answer a question about the story, and how its reply is read."""
