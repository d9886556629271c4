"""Chats and their messages, and how a sync matches new messages to stored ones."""
