"""Chats and their messages, and how a sync tells which message is which."""
