"""Finding what a turn brings to mind. `prompt/recall.py` decides which of it the speaker is told."""
