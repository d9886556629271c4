"""Stories, one copy of each fact, and tables for readings and versions of texts.

Every chat's `players` is left null, which makes Lorewright link the chats into stories when it starts.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_SOURCED = (
    "workspace_id",
    "chat_id",
    "job_id",
    "support",
    "rank",
    "moment",
    "earliest",
    "changed",
    "created_at",
    "read",
)
_LINKS = ("replaces", "contradicts", "merges")
_VERSION = ("link", "continues", "through", "repairs", "sources")

Row = dict[str, Any]


def upgrade() -> None:
    op.add_column("chats", sa.Column("continues_chosen", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("chats", sa.Column("also_continues", sa.Text, nullable=False, server_default="[]"))
    op.add_column("chats", sa.Column("players", sa.Text))
    op.add_column("chats", sa.Column("deleted_in_sillytavern", sa.Text))
    readings, versions = _create_tables()
    connection = op.get_bind()
    for name in ("workspaces", "chats"):
        _drop_switch_for_readings(connection, sa.table(name, sa.column("id"), sa.column("settings")))
    op.execute(f"UPDATE fact_clocks SET era = '{secrets.token_hex(8)}'")  # so that saved contexts are checked again
    facts = sa.Table("fact_revisions", sa.MetaData(), autoload_with=connection)
    for workspace_id in connection.scalars(sa.select(facts.c.workspace_id).distinct()).all():
        stored = connection.execute(facts.select().filter_by(workspace_id=workspace_id).order_by(facts.c.id)).mappings()
        before = {row["id"]: dict(row) for row in stored}
        rows = [row | {"patch": json.loads(row["patch"])} for row in before.values()]
        if read := [_reading(row) for row in rows if row["tier"] == "readings"]:
            connection.execute(readings.insert(), read)
        rows = _with_one_copy([row for row in rows if row["tier"] != "readings"])
        rows = list(_with_corrections_in_chats(rows))
        if texts := [_version(row) for row in rows if row["id"] and "link" in row["patch"].get("extra", {})]:
            connection.execute(versions.insert(), texts)
        for id_ in before.keys() - {row["id"] for row in rows}:
            connection.execute(facts.delete().filter_by(id=id_))
        for row in rows:
            id_, values = row.pop("id"), row | {"patch": json.dumps(row["patch"])}
            if id_ is None:
                connection.execute(facts.insert(), values)
            elif row != {
                key: json.loads(old) if key == "patch" else old for key, old in before[id_].items() if key != "id"
            }:
                connection.execute(facts.update().filter_by(id=id_), values)


def _create_tables() -> tuple[sa.Table, sa.Table]:
    readings = op.create_table(
        "readings",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("job_id", sa.Text),
        sa.Column("support", sa.Text, nullable=False),
        sa.Column("rank", INTEGER, nullable=False),
        sa.Column("moment", INTEGER, nullable=False),
        sa.Column("earliest", INTEGER),
        sa.Column("changed", INTEGER, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("read", sa.Text, nullable=False),
        sa.Column("tiers", sa.Text, nullable=False),
        sa.Column("reviewed", sa.Text, nullable=False),
        sa.Column("partial", sa.Boolean, nullable=False),
        sa.Column("fresh_start", sa.Boolean, nullable=False),
        sa.Column("memorized", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_readings_chat_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_readings_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_readings"),
    )
    op.create_index("ix_readings_chat_id_changed", "readings", ["chat_id", "changed"])
    op.create_index("ix_readings_job_id", "readings", ["job_id"])
    versions = op.create_table(
        "text_versions",
        sa.Column("revision_id", INTEGER, nullable=False),
        sa.Column("link", sa.Text, nullable=False),
        sa.Column("base", sa.Text),
        sa.Column("through", INTEGER),
        sa.Column("repairs", sa.Text, nullable=False),
        sa.Column("sources", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["revision_id"], ["fact_revisions.id"], name="fk_text_versions_revision_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("revision_id", name="pk_text_versions"),
    )
    return readings, versions


def _drop_switch_for_readings(connection: sa.Connection, table: sa.TableClause) -> None:
    """Readings are no tier any more, so a setting that names them as one would be refused."""
    for id_, stored in connection.execute(sa.select(table).where(table.c.settings.contains('"readings"'))).all():
        settings = json.loads(stored)
        settings.get("living", {}).get("tiers", {}).pop("readings", None)
        connection.execute(table.update().filter_by(id=id_).values(settings=json.dumps(settings)))


def _reading(row: Row) -> Row:
    extra = row["patch"]["extra"]
    flags = {name: bool(extra.get(name)) for name in ("partial", "fresh_start", "memorized")}
    lists = {"tiers": json.dumps(extra["tiers"]), "reviewed": json.dumps(extra.get("consolidated", []))}
    return {name: row[name] for name in _SOURCED} | flags | lists


def _version(row: Row) -> Row:
    """Take a version's bookkeeping out of its revision."""
    extra = {name: row["patch"]["extra"].pop(name, None) for name in _VERSION}
    return {
        "revision_id": row["id"],
        "link": extra["link"],
        "base": extra["continues"] or None,
        "through": extra["through"],
        "repairs": json.dumps(extra["repairs"] or []),
        "sources": json.dumps(dict(extra["sources"] or ())),
    }


def _with_one_copy(rows: list[Row]) -> list[Row]:
    """Join the members' copies of each long-term fact. Copies that have come to differ stay each member's own."""
    histories = defaultdict(list)
    for row in rows:
        histories[row["fact"]].append(row)
    copies = defaultdict(list)
    for first, *_ in histories.values():
        if first["tier"] == "long_term" and first["job_id"] and first["chat_id"]:
            copies[first["job_id"], first["chat_id"], first["patch"].get("text"), first["read"]].append(first)
    replacing = defaultdict(set)
    for row in rows:
        for old in (*(row["patch"].get("replaces") or ()), *(row["patch"].get("merges") or ())):
            replacing[old].add((row["job_id"], row["patch"].get("text"), bool(row["patch"].get("secret_to"))))

    new_ids: dict[str, str] = {}
    for firsts in copies.values():
        ids = [first["fact"] for first in firsts]
        is_edited = any(row["job_id"] is None for id_ in ids for row in histories[id_])
        fates = {frozenset(each for each in replacing[id_] if not each[2]) for id_ in ids}
        if len({first["owner"] for first in firsts}) == len(ids) > 1 and not is_edited and len(fates) == 1:
            new_ids |= dict.fromkeys(ids, ids[0])
            there = [first["owner"] for first in firsts if not first["patch"].get("secondhand")]
            links = {link: [id_ for first in firsts for id_ in first["patch"].get(link, ())] for link in _LINKS}
            for row in (row for id_ in ids for row in histories[id_]):
                row["owner"] = "group:"  # the name is added when the chats are linked
                row["patch"].pop("secondhand", None)
                if len(there) < len(ids):
                    row["patch"]["witnesses"] = there
                if row["verb"] == "tell":
                    row["patch"] |= {link: linked for link, linked in links.items() if linked}

    kept: dict[object, Row] = {}
    for row in rows:
        patch, is_joined = row["patch"], row["fact"] in new_ids
        row["fact"] = new_ids.get(row["fact"], row["fact"])
        for link in _LINKS:
            if patch.get(link):
                patch[link] = list(dict.fromkeys(new_ids.get(id_, id_) for id_ in patch[link]))
        if sources := patch.get("extra", {}).get("sources"):
            patch["extra"]["sources"] = [[new_ids.get(id_, id_), mark] for id_, mark in sources]
        same = (row["fact"], row["chat_id"], row["job_id"], row["verb"], row["read"]) if is_joined else row["id"]
        kept.setdefault(same, row)
    return list(kept.values())


def _with_corrections_in_chats(rows: list[Row]) -> Iterator[Row]:
    """A change to a chat's fact used to belong to no chat. It now goes to each chat that had the fact by then."""
    places: defaultdict[str, dict[int, int]] = defaultdict(dict)
    is_a_cards = set()
    for row in sorted(rows, key=lambda row: (row["rank"], row["moment"], row["id"])):
        in_chats = places[row["fact"]]
        if row["chat_id"]:
            if row["verb"] != "confirm" or row["fact"] not in is_a_cards:
                in_chats[row["chat_id"]] = row["moment"]
            yield row
            continue
        if not in_chats:
            is_a_cards.add(row["fact"])
        is_typed_on_a_card = row["verb"] == "tell" and row["tier"] in ("relationships", "canon")
        if row["fact"] in is_a_cards or is_typed_on_a_card:
            yield row
        yield from (row | {"id": None, "chat_id": id_, "moment": moment} for id_, moment in in_chats.items())
