"""Checking an installation and a workspace's profiles. It repairs nothing: each failure comes with its fix."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel, Field
from sqlalchemy.exc import DatabaseError

from lorewright import limits
from lorewright.checks import Check
from lorewright.config import Config
from lorewright.context import embeddings
from lorewright.db import schema
from lorewright.db.tables import Spending
from lorewright.errors import Conflict
from lorewright.library import profiles
from lorewright.llm.exchange import TokensUsed
from lorewright.queue import timers, usage
from lorewright.text.strings import Name
from worker.engine import celery_app
from worker.engine.engine import Engine
from worker.engine.tab_exchange import provider_for
from worker.profile_test import ProfileTest, try_profile

_PING_SECONDS = 3
_LEAST_FREE_BYTES = 50 * limits.MB
_COMFORTABLE_FREE_BYTES = 1024 * limits.MB


class DoctorRequest(BaseModel, extra="forbid"):
    profiles: list[Name] | None = Field(None, max_length=500, description="Null: all of them.")
    call: bool = Field(True, description="Ask each model for one short memory, which is paid for.")


class DoctorReport(BaseModel):
    ok: bool = Field(description="No check failed. There may be warnings.")
    checks: list[Check]
    profiles: dict[str, ProfileTest]


def examine(engine: Engine, workspace_id: int, order: DoctorRequest, *, serving: bool = True) -> DoctorReport:
    """Run all checks. `serving` is false when the caller is a command that found no service running."""
    database, migrations = _database(engine)
    broker = _broker(engine)
    has_tables = migrations.status == "ok"
    checks = [database, migrations, broker, _workers(engine, broker, has_tables, serving), _disk(engine.config)]
    trials: dict[str, ProfileTest] = {}
    if has_tables:
        with ThreadPoolExecutor(1, thread_name_prefix="doctor") as pool:
            embedding = pool.submit(_embeddings, engine, workspace_id)  # it may have a model to download
            trials = dict(_trials(engine, workspace_id, order))
            checks.append(embedding.result())
        if order.profiles is None and not trials:
            hint = "Add one under Profiles, in the extension or the dashboard."
            checks.append(Check.warning("profiles", "profile_missing", "No model is set up.", hint))
    else:
        checks += (Check.skipped(name, "It needs the database.") for name in ("embeddings", "profiles"))
    ok = all(check.status != "failed" for check in checks) and all(trial.ok for trial in trials.values())
    return DoctorReport(ok=ok, checks=checks, profiles=trials)


def test_profile(engine: Engine, workspace_id: int, name: str, *, call: bool = True) -> ProfileTest:
    """Test one profile, and save what the test learns about its server for later jobs."""
    with engine.read(workspace_id) as tx:
        profile, rejected = profiles.get(tx, name), profiles.rejected_fields(tx, name)
        connection_id = profiles.connection(tx, name).id
        try:
            profiles.require_keys(tx, name)
        except Conflict as error:
            return ProfileTest.refused("key", error.problem)

    def charge(used: TokensUsed) -> None:
        payer = {"workspace_id": workspace_id, "connection_id": connection_id, "profile": name, "model": profile.model}
        cost = usage.cost_of(profile.prices, *used)
        with engine.write(workspace_id) as tx:
            tx.session.add(
                Spending(**payer, **used._asdict(), at=tx.now, kind=usage.PROFILE_TEST, answered=True, cost=cost)
            )

    trial = try_profile(profile, provider_for(profile, engine.database, workspace_id), rejected, charge, call=call)
    with engine.write(workspace_id) as tx:
        if profiles.find(tx, name) == profile:  # if it was edited meanwhile, it may name another model
            profiles.remember_rejected(tx, name, rejected)
            if trial.context_tokens:
                profiles.remember_context(tx, name, trial.context_tokens)
    return trial


def _trials(engine: Engine, workspace_id: int, order: DoctorRequest) -> Iterator[tuple[str, ProfileTest]]:
    """Test the profiles one after another, since they may share a server that takes one call at a time."""
    with engine.read(workspace_id) as tx:
        names = profiles.names(tx) if order.profiles is None else list(dict.fromkeys(order.profiles))
        for name in names:
            profiles.get(tx, name)  # a mistyped name is refused before anything is paid for
    for name in names:
        yield name, test_profile(engine, workspace_id, name, call=order.call)


def _database(engine: Engine) -> tuple[Check, Check]:
    kind = "SQLite" if engine.database.file else "PostgreSQL"
    try:
        with engine.database.reading() as session:
            version = schema.version_of(session.connection())
    except DatabaseError as error:
        message = f"Cannot use {kind}: {str(error.orig).strip().splitlines()[0]}"
        hint = (
            "Check that its file can be written. If it is damaged, move it away and run `lorewright restore FILE`."
            if engine.database.file
            else "Start it, or correct LOREWRIGHT_DATABASE_URL."
        )
        failed = Check.failed("database", "database_unavailable", message, hint)
        return failed, Check.skipped("migrations", "It needs the database.")
    return Check.ok("database", f"{kind} answers."), _migrations(version)


def _migrations(version: str | None) -> Check:
    latest, *earlier = schema.known_versions()
    if version == latest:
        return Check.ok("migrations", f"The schema is up to date ({version}).")
    if version is None or version in earlier:
        message = f"The schema is {version}, and this version has {latest}." if version else "It has no tables yet."
        return Check.warning("migrations", "migration_due", message, "Start Lorewright, or run `lorewright migrate`.")
    message = f"The schema is {version}, which only a newer Lorewright knows."
    return Check.failed("migrations", "database_too_new", message, "Upgrade Lorewright.")


def _broker(engine: Engine) -> Check:
    if not engine.config.broker_url:
        return Check.ok("broker", "It is built in.")
    problem = engine.publisher.broker_problem()
    return Check.of("broker", problem) if problem else Check.ok("broker", "Redis answers.")


def _workers(engine: Engine, broker: Check, has_tables: bool, serving: bool) -> Check:
    config = engine.config
    if broker.status != "ok":
        return Check.skipped("workers", "They are asked through the broker.")
    if not (config.broker_url or serving):
        return Check.warning("workers", "not_running", "Lorewright is not running.", "Start it with `lorewright up`.")
    if config.broker_url and not _a_worker_answers(config):
        return Check.failed("workers", "worker_missing", "No worker answers.", "Start one with `lorewright worker`.")
    if has_tables:
        with engine.database.reading() as session:
            due_at = timers.next_due(session)
        if due_at and (late := time.time() - due_at) > config.lease_seconds:
            message = f"A job has been due for {late:.0f} s, and no worker has seen to it."
            return Check.failed("workers", "workers_stalled", message, "Restart the workers. Their log says why.")
    return Check.ok("workers", "A worker answers." if config.broker_url else "One runs in the service.")


def _a_worker_answers(config: Config) -> bool:
    try:
        return celery_app.a_worker_answers(config.broker_url, seconds=_PING_SECONDS)
    except Conflict:  # Redis has gone since it was checked
        return False


def _disk(config: Config) -> Check:
    try:
        with tempfile.TemporaryFile(dir=config.data_dir, buffering=0) as probe:
            probe.write(b"probe")
        free = shutil.disk_usage(config.data_dir).free
    except OSError as error:
        hint = "Free some space, or set LOREWRIGHT_DATA_DIR to a folder that you can write to."
        return Check.failed("disk", "bad_data_dir", f"Cannot write to the data directory: {error.strerror}.", hint)
    message = f"{free // limits.MB:,} MB are free in the data directory."
    if free >= _COMFORTABLE_FREE_BYTES:
        return Check.ok("disk", message)
    finding = Check.failed if free < _LEAST_FREE_BYTES else Check.warning
    return finding("disk", "disk_low", message, "Free some space. An upgrade and a backup each copy the database.")


def _embeddings(engine: Engine, workspace_id: int) -> Check:
    with engine.read(workspace_id) as tx:
        choice = embeddings.choice_of(engine.config, tx)
    status = embeddings.check(choice)
    if status.problem:
        return Check.of("embeddings", status.problem, "warning")  # search goes on, by keywords
    return Check.ok("embeddings", f"{status.model} works." if status.state == "on" else "Off: search uses keywords.")
