"""Stored profiles. A key or password goes in here and comes out only on its way to the provider."""

from functools import lru_cache

from sqlalchemy import select

from lorewright import jsontext
from lorewright.errors import Conflict, NotFound
from lorewright.llm.profile import SECRETS, Profile
from lorewright.store.database import Tx
from lorewright.store.tables import StoredProfile


def row(tx: Tx, name: str) -> StoredProfile | None:
    return tx.row(StoredProfile, workspace_id=tx.workspace.id, name=name)


def find(tx: Tx, name: str | None) -> Profile | None:
    stored = row(tx, name) if name else None
    return _parsed(jsontext.dumps(stored.data | (stored.secrets or {}))) if stored else None


@lru_cache(maxsize=256)
def _parsed(text: str) -> Profile:
    """Every step of every job looks its profile up."""
    return Profile.model_validate(jsontext.loads(text))


def get(tx: Tx, name: str) -> Profile:
    if profile := find(tx, name):
        return profile
    raise NotFound("profile_not_found", f"There is no profile named {name!r}.", "Create it, or choose another.")


def names(tx: Tx) -> list[str]:
    return sorted(tx.all(select(StoredProfile.name).filter_by(workspace_id=tx.workspace.id)))


def _with_kept_secrets(profile: Profile, old: Profile | None) -> Profile:
    """A secret that was left out carries over, but never to another address or another user."""
    if not old or (old.provider, old.base_url) != (profile.provider, profile.base_url):
        return profile
    kept = {
        field: getattr(old, field)
        for field, owner in SECRETS.items()
        if getattr(profile, field) is None and (not owner or getattr(old, owner) == getattr(profile, owner))
    }
    return profile.model_copy(update=kept)


def put(tx: Tx, name: str, profile: Profile, *, default: bool | None = None) -> None:
    """Unless `default` says otherwise, a workspace without a default profile takes this one."""
    secrets = _with_kept_secrets(profile, find(tx, name)).secrets
    tx.session.merge(
        StoredProfile(
            workspace_id=tx.workspace.id, name=name, data=profile.model_dump(), secrets=secrets, rejected_fields=[]
        )
    )
    tx.session.flush()
    if default or (default is None and tx.workspace.default_profile is None):
        tx.workspace.default_profile = name
    tx.slots_changed = True


def delete(tx: Tx, name: str) -> None:
    get(tx, name)
    if tx.workspace.default_profile == name:
        if len(names(tx)) > 1:
            raise Conflict("profile_is_default", f"{name!r} is the default profile.", "Make another the default first.")
        tx.workspace.default_profile = None
    tx.session.delete(row(tx, name))
    tx.slots_changed = True


def rejected_fields(tx: Tx, name: str) -> set[str]:
    stored = row(tx, name)
    return set(stored.rejected_fields if stored else ())


def remember_rejected(tx: Tx, name: str, fields: set[str]) -> None:
    if fields and (stored := row(tx, name)):
        stored.rejected_fields = sorted({*stored.rejected_fields, *fields})
