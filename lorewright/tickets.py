"""Short-lived tickets to Flower's pages. They are signed with the owner's token, which the API and Flower share."""

import hmac
import time
from typing import Literal

Use = Literal["link", "cookie"]
"""It is signed too, or a cookie could be exchanged for a newer one for ever."""


def issue(token: str, use: Use, seconds: int) -> str:
    expiry = str(int(time.time()) + seconds)
    return f"{expiry}.{_signature(token, use, expiry)}"


def is_valid(token: str, use: Use, ticket: str) -> bool:
    expiry, _, signature = ticket.partition(".")
    is_signed = ticket.isascii() and hmac.compare_digest(signature, _signature(token, use, expiry))
    return is_signed and time.time() < int(expiry)


def _signature(token: str, use: Use, expiry: str) -> str:
    return hmac.new(token.encode(), f"flower {use} until {expiry}".encode(), "sha256").hexdigest()
