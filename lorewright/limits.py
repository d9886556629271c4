"""Sizes beyond which input is refused rather than allowed to exhaust the machine."""

MB = 1024 * 1024

REQUEST_BYTES = 200 * MB
FILE_BYTES = 2048 * MB
"""For a chat in JSON lines, which is sent in parts and read line by line."""
CACHE_BYTES = 128 * MB
CHAT_MESSAGES = 200_000
MESSAGE_BYTES = 1 * MB
JSON_DEPTH = 200
REPLY_BYTES = 8 * MB
REGEX_SECONDS = 2.0
NAME_LENGTH = 300
INTEGER = 2**31 - 1  # the largest position or uid that every supported database can hold
