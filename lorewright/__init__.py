"""The code that the API and the workers share, in one package for each feature."""

__version__ = "0.2.0"
