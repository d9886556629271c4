"""Encryption of providers' keys, with secrets that are kept outside the database.

A value is encrypted once with each current secret, and any of them decrypts it. Without `LOREWRIGHT_SECRET_KEY` they
are the data folder's own, and on a server also `LOREWRIGHT_TOKEN`. So hosts that share only the token can all read a
key, and a host that keeps its folder can still read it after the token has changed.
"""

import hashlib
from contextlib import suppress
from functools import lru_cache

from nacl.encoding import Base64Encoder
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from lorewright.config import Config

SECRET_FILE = "secret-key"

_PREFIX = "encrypted:"
_ROUNDS = 100_000  # a secret from the environment may be a weak password


def is_plain(stored: str | None) -> bool:
    """Whether the value is not encrypted, as version 0.1.0 stored it."""
    return stored is not None and not stored.startswith(_PREFIX)


class Keyring:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._chosen = [config.secret_key.get_secret_value()] if config.secret_key else []
        self._token = [config.token.get_secret_value()] if config.token and config.database_url else []

    def encrypt(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        return _PREFIX + " ".join(
            _box(secret).encrypt(data, None, Base64Encoder).decode() for secret in self._current()
        )

    def decrypt(self, stored: str) -> str | None:
        """The text, or `None` if none of this process's secrets fits."""
        if is_plain(stored):
            return stored
        for secret in (*self._chosen, *self._token):
            if (text := _decrypted(stored, secret)) is not None:
                return text
        own = self._config.read_secret(SECRET_FILE)
        return _decrypted(stored, own) if own else None

    def is_outdated(self, stored: str | None) -> bool:
        """Whether the value can be read here, but is not yet encrypted with every current secret."""
        if stored is None or self.decrypt(stored) is None:
            return False
        return is_plain(stored) or any(_decrypted(stored, secret) is None for secret in self._current())

    def _current(self) -> list[str]:
        return self._chosen or [self._config.read_or_create_secret(SECRET_FILE), *self._token]


@lru_cache(maxsize=16)
def _box(secret: str) -> SecretBox:
    return SecretBox(hashlib.pbkdf2_hmac("sha256", secret.encode(errors="surrogatepass"), b"lorewright keys", _ROUNDS))


@lru_cache(maxsize=256)
def _decrypted(stored: str, secret: str) -> str | None:
    for part in stored.removeprefix(_PREFIX).split():
        with suppress(CryptoError, ValueError):
            return _box(secret).decrypt(part.encode(), None, Base64Encoder).decode(errors="surrogatepass")
    return None
