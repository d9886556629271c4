"""Keeping a profile's secrets out of what a server sends back, which is stored and shown."""

from collections.abc import Collection

_SHORTEST_IN_AN_ERROR = 4
# A local server's key can be any word, and a header can hold a title. In a reply, those are more likely story.
_SHORTEST_IN_A_REPLY = 16


def from_error(text: str, secrets: Collection[str]) -> str:
    return _without(text, [secret for secret in secrets if len(secret) >= _SHORTEST_IN_AN_ERROR] + _tokens(secrets))


def from_reply(text: str, secrets: Collection[str]) -> str:
    return _without(text, _tokens(secrets))


def _tokens(secrets: Collection[str]) -> list[str]:
    """The parts of the secrets to redact. A header's value may wrap its key, as in `Bearer KEY`."""
    return [token for secret in secrets for token in secret.split() if len(token) >= _SHORTEST_IN_A_REPLY]


def _without(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[key]")
    return text
