"""Stored profiles. A key or password is stored encrypted, and read back only to be sent to the provider."""

from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import select

from lorewright import jsontext
from lorewright.db.database import Tx
from lorewright.db.keyring import SECRET_FILE
from lorewright.db.tables import Connection, StoredProfile
from lorewright.errors import Conflict, Invalid, NotFound
from lorewright.jsontext import JsonObject
from lorewright.llm import body_secrets
from lorewright.llm.profile import SECRETS, Profile

_SMALLEST_SCALE_CHANGE = 0.03


@dataclass(frozen=True)
class MeasuredProfile:
    """A profile together with the context size and token scale that were measured on its server."""

    profile: Profile
    """The profile, with `context_tokens` lowered to what the server reported if that is smaller."""
    configured: Profile
    token_scale: float

    def prompt_room(self, reply_tokens: int | None = None) -> int | None:
        """The longest prompt, by unscaled `estimate_tokens`, that leaves room for the reply. `None` if unknown."""
        context = self.profile.context_tokens
        return int((context - (reply_tokens or self.profile.reply_tokens)) / self.token_scale) if context else None


def row(tx: Tx, name: str) -> StoredProfile | None:
    return tx.row(StoredProfile, workspace_id=tx.workspace.id, name=name)


def find(tx: Tx, name: str | None) -> Profile | None:
    stored = row(tx, name) if name else None
    if stored is None:
        return None
    # A job reads its profile many times in a transaction. `put` replaces `data`, so identity shows a change.
    seen: dict[str, tuple[JsonObject, Profile]] = tx.session.info.setdefault("profiles", {})
    if stored.name not in seen or seen[stored.name][0] is not stored.data:
        seen[stored.name] = stored.data, _parsed(jsontext.dumps(stored.data), _decrypted(tx, stored) or "{}")
    return seen[stored.name][1]


@lru_cache(maxsize=256)
def _parsed(data_json: str, secrets_json: str) -> Profile:
    """Parsed profiles are cached, because every step of every job reads its profile."""
    data, secrets = jsontext.loads(data_json), jsontext.loads(secrets_json)
    body = body_secrets.unmasked(data.get("extra_body", {}), secrets.get("extra_body"))
    return Profile.model_validate(data | secrets | {"extra_body": body})


def _decrypted(tx: Tx, stored: StoredProfile) -> str | None:
    """The profile's secrets as JSON, or `None` if they were encrypted with a secret that this process lacks."""
    return tx.database.keyring.decrypt(stored.secrets) if stored.secrets else "{}"


def require_keys(tx: Tx, name: str) -> None:
    """Refuse to call a model without the key that is stored for it."""
    if (stored := row(tx, name)) and _decrypted(tx, stored) is None:
        raise Conflict(
            "key_unreadable",
            f"The key of the profile {name!r} was encrypted with a secret that this Lorewright does not have.",
            f"Enter the key again. Or bring back the file {SECRET_FILE} in the data folder, or LOREWRIGHT_SECRET_KEY.",
        )


def get(tx: Tx, name: str) -> Profile:
    if profile := find(tx, name):
        return profile
    raise NotFound("profile_not_found", f"There is no profile named {name!r}.", "Create it, or choose another.")


def measured(tx: Tx, name: str | None, token_scale: float | None = None) -> MeasuredProfile | None:
    """The profile with its measurements, or `None` if it does not exist. `token_scale` overrides the stored scale."""
    stored, profile = row(tx, name) if name else None, find(tx, name)
    if stored is None or profile is None:
        return None
    told, known = stored.context_tokens, profile
    if told and told < (profile.context_tokens or told + 1):
        known = profile.model_copy(update={"context_tokens": told})
    return MeasuredProfile(known, profile, token_scale or stored.token_scale or 1.0)


def connection(tx: Tx, name: str) -> Connection:
    """The connection of a profile that must exist. It is loaded with the profile's row, so it costs no query."""
    stored = row(tx, name)
    assert stored
    return stored.connection


def names(tx: Tx) -> list[str]:
    return sorted(tx.all(select(StoredProfile.name).filter_by(workspace_id=tx.workspace.id)))


def with_kept_secrets(profile: Profile, old: Profile | None) -> Profile:
    """Fill in the secrets that `profile` leaves out from `old`, unless the address or the user has changed."""
    if not old or not _is_same_server(old, profile):
        return profile.model_copy(update={"extra_body": body_secrets.unmasked(profile.extra_body, None)})
    kept = {
        field: getattr(old, field)
        for field, owner in SECRETS.items()
        if getattr(profile, field) is None and (not owner or getattr(old, owner) == getattr(profile, owner))
    }
    return profile.model_copy(update=kept | {"extra_body": body_secrets.unmasked(profile.extra_body, old.extra_body)})


def _is_same_server(old: Profile, new: Profile) -> bool:
    return (old.provider, old.base_url) == (new.provider, new.base_url)


def _encrypted_secrets(tx: Tx, name: str, profile: Profile) -> str | None:
    """What to store. Secrets that cannot be read here stay until others are entered, as their secret may come back."""
    stored, old = row(tx, name), find(tx, name)
    whole = with_kept_secrets(profile, old)
    if secrets := whole.secrets | ({"extra_body": whole.extra_body} if body_secrets.keys_in(whole.extra_body) else {}):
        return tx.database.keyring.encrypt(jsontext.dumps(secrets))
    is_untouched = all(getattr(profile, field) is None for field in SECRETS)
    if stored and old and is_untouched and _decrypted(tx, stored) is None and old.connection == profile.connection:
        return stored.secrets
    return None


def put(tx: Tx, name: str, profile: Profile, *, default: bool | None = None) -> None:
    """Create or replace a profile. If `default` is `None`, it becomes the default only when there is none yet."""
    if profile.fallback and (profile.fallback == name or not row(tx, profile.fallback)):
        message = f"The fallback {profile.fallback!r} must be another profile that exists."
        raise Invalid("bad_fallback", message, "Create it first, or name none.")
    secrets = _encrypted_secrets(tx, name, profile)
    reached = _reset_connection(tx, profile.connection)
    stored = row(tx, name) or StoredProfile(workspace_id=tx.workspace.id, name=name)
    stored.data, stored.secrets, stored.connection, stored.rejected_fields = profile.model_dump(), secrets, reached, []
    stored.forget_measurements()
    tx.session.add(stored)
    _share_limits(tx)
    if default or (default is None and tx.workspace.default_profile is None):
        tx.workspace.default_profile = name
    tx.slots_changed = True


def delete(tx: Tx, name: str) -> None:
    get(tx, name)
    if users := [other for other in names(tx) if get(tx, other).fallback == name]:
        raise Conflict("profile_is_fallback", f"{name!r} is the fallback of {users[0]!r}.", "Change that one first.")
    if tx.workspace.default_profile == name:
        if len(names(tx)) > 1:
            raise Conflict("profile_is_default", f"{name!r} is the default profile.", "Make another the default first.")
        tx.workspace.default_profile = None
    tx.session.delete(row(tx, name))
    _share_limits(tx)
    tx.slots_changed = True


def by_connection(tx: Tx) -> dict[Connection, list[str]]:
    grouped: dict[Connection, list[str]] = {}
    for name in names(tx):
        grouped.setdefault(connection(tx, name), []).append(name)
    return grouped


def _share_limits(tx: Tx) -> None:
    for shared, its_names in by_connection(tx).items():
        for field in ("requests_per_minute", "tokens_per_minute"):
            limits = (getattr(get(tx, name), field) for name in its_names)
            setattr(shared, field, min(filter(None, limits), default=None))


def _reset_connection(tx: Tx, key: str) -> Connection:
    """Find or create the connection, and clear its past failures, since the user's change may have fixed them."""
    reached = tx.row(Connection, workspace_id=tx.workspace.id, key=key)
    if reached is None:
        return Connection(workspace_id=tx.workspace.id, key=key)
    reached.resting_until = reached.resting_for = reached.down_since = reached.found_limit = None
    reached.strikes, reached.has_answered, tx.jobs_changed = 0, False, True
    return reached


def rejected_fields(tx: Tx, name: str) -> set[str]:
    stored = row(tx, name)
    return set(stored.rejected_fields if stored else ())


def remember_rejected(tx: Tx, name: str, fields: set[str]) -> None:
    if fields and (stored := row(tx, name)):
        stored.rejected_fields = sorted({*stored.rejected_fields, *fields})


def remember_context(tx: Tx, name: str, tokens: int | None) -> None:
    """Record that the server was asked for its context size. If it gave none, the size known so far is kept."""
    if stored := row(tx, name):
        stored.context_tokens, stored.context_asked_at = tokens or stored.context_tokens, tx.now


def forget_context(tx: Tx, name: str) -> None:
    if stored := row(tx, name):
        stored.context_tokens = stored.context_asked_at = None


def remember_scale(tx: Tx, name: str, scale: float | None) -> None:
    """Store the token scale if it has changed enough. Every reply changes it a little, which is not worth a write."""
    if scale and (stored := row(tx, name)) and abs(scale - (stored.token_scale or 0)) > _SMALLEST_SCALE_CHANGE:
        stored.token_scale = scale


def no_profile() -> Conflict:
    return Conflict("profile_missing", "This needs a model, and no profile is set up.", "Create a profile.")
