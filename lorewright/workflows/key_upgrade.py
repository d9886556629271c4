"""Encrypting the keys that version 0.1.0 stored as plain text, and encrypting keys again when a secret is new."""

from contextlib import closing

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lorewright import jsontext
from lorewright.db import schema
from lorewright.db.database import Database
from lorewright.db.keyring import Keyring, is_plain
from lorewright.db.tables import KEY_COLUMNS, StoredProfile
from lorewright.jsontext import JsonObject
from lorewright.llm import body_secrets

_PROFILES = select(StoredProfile.workspace_id, StoredProfile.name, StoredProfile.data, StoredProfile.secrets)


def encrypt_keys(database: Database) -> None:
    """The copies are cleaned before the database, so an interrupted run is repeated at the next start."""
    with database.reading() as session:
        stored = [value for column in KEY_COLUMNS for value in session.scalars(select(column))]
        bodies = [row.data.get("extra_body") for row in session.execute(_PROFILES)]
    has_plain_keys = any(map(is_plain, stored)) or bool(body_secrets.keys_in(bodies))
    if has_plain_keys:
        for file in schema.copies_of(database):
            with closing(Database(f"sqlite:///{file}")) as copy:
                _remove_plain_keys(copy)
    if has_plain_keys or any(map(database.keyring.is_outdated, stored)):
        with database.writing() as session:
            _encrypt(session, database.keyring)
    if has_plain_keys:
        database.scrub(rebuild=True)


def _encrypt(session: Session, keyring: Keyring) -> None:
    for row in session.execute(_PROFILES.with_for_update()).all():
        if body_secrets.keys_in(body := row.data.get("extra_body")):
            secrets = jsontext.loads((row.secrets and keyring.decrypt(row.secrets)) or "{}") | {"extra_body": body}
            values = {"data": _masked(row.data), "secrets": keyring.encrypt(jsontext.dumps(secrets))}
            session.execute(
                update(StoredProfile).filter_by(workspace_id=row.workspace_id, name=row.name).values(values)
            )
    for column in KEY_COLUMNS:
        for stored in filter(keyring.is_outdated, set(session.scalars(select(column)))):
            text = stored and keyring.decrypt(stored)
            renewed = keyring.encrypt(text) if text and text != "{}" else None
            session.execute(update(column.class_).where(column == stored).values({column: renewed}))


def _remove_plain_keys(copy: Database) -> None:
    """A copy is for going back to its own version, which could not decrypt them. It may lack newer columns."""
    with copy.writing() as session:
        if not schema.version_of(connection := session.connection()):
            return
        for row in connection.execute(_PROFILES).all():
            place = {"workspace_id": row.workspace_id, "name": row.name}
            connection.execute(update(StoredProfile).filter_by(**place).values(data=_masked(row.data)))
        for column in KEY_COLUMNS:
            plain = list(filter(is_plain, connection.scalars(select(column))))
            connection.execute(update(column.class_).where(column.in_(plain)).values({column: None}))
    copy.scrub(rebuild=True)


def _masked(data: JsonObject) -> JsonObject:
    return data | {"extra_body": body_secrets.masked(data.get("extra_body", {}))}
