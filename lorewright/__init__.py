"""What the API and the workers share: the story's rules, file formats, model calls and the store."""

__version__ = "0.2.0"
