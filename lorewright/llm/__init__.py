"""Calling language models, and deciding whether what came back can be used."""
