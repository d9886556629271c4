"""Every kind of job, crashed at every fault point that it passes, from its submission to its last commit.

A crash is an exception that nothing catches, after which the queue in memory is thrown away. `test_recovery.py` and
the chaos run kill real processes; here that would cost a second for each of several hundred cases.
"""

import re
import threading
from collections import Counter

import pytest
from sqlalchemy import select

from lorewright.chats import chats
from lorewright.db.tables import Base, Job, JobState
from lorewright.queue import jobs
from tests.support import casts, extraction, narration, remembering, summaries, trackers
from tests.support.chats import edit, story
from tests.support.hosting.stepping import stepping
from tests.support.models.model_server import says
from worker.engine import commit, faults, intake
from worker.engine.faults import Point
from worker.kinds import load_kinds

LEDGER = {"workspaces", "profiles", "connections", "spending", "tallies", "jobs", "job_events", "job_calls"}
IDS_AND_TIMES = re.compile(r"\b\d{10}\.\d+|\b[0-9a-f]{12,}\b|\d{4}-\d\d-\d\dT[\d:.]+")


# Each function prepares a story for the kind that it is named after, and returns the job's params.


def memory(api, model):
    """Two calls, two books and a hidden range."""
    casts.group(api, casts.spoken("Ivo", "Maren", "Ivo", "Maren"))
    api.configure(group_prompts={"enabled": True}, auto_hide={"mode": "all"})
    model.script = casts.takes_sides
    return {}


def catchup(api, model):
    api.put_chat(8)
    return {"interval": 4}


def side_prompt(api, model):
    api.put_chat(4)
    trackers.define(api)
    model.script = trackers.tracks
    return {"prompt": "cargo"}


def side_prompt_set(api, model):
    trackers.define_set(api, "books", side_prompt(api, model))
    return {"set": "books"}


def consolidation(api, model):
    summaries.with_memories(api, model, 2, max_concurrency=1)
    return {"tier": 1, "uids": [0, 1]}


def regeneration(api, model):
    summaries.with_memories(api, model, 1)
    api.put_chat(edit(story(10), 5))
    model.script = lambda call: summaries.writes("It went otherwise.")
    return {"uid": 0}


def regeneration_batch(api, model):
    regeneration(api, model)
    return {}


def compaction(api, model):
    summaries.with_memories(api, model, 1)
    model.script = lambda call: says("What happened.")
    return {"uid": 0}


def topical_clip(api, model):
    summaries.with_memories(api, model, 1)
    model.script = lambda call: says("- The ferry leaks.")
    return {"topic": "the ferry"}


def extract(api, model):
    api.put_chat(extraction.saying("I keep a brass key.", "So I see."))
    findings = {"long_term": ["Maren keeps a brass key."], "arcs": ["Nobody knows what the key opens."]}
    model.script = extraction.finds({"brass key": findings})
    return {"end": 1, "tiers": list(findings)}


def inline_summary(api, model):
    api.put_chat(6)
    model.script = lambda call: says("They crossed.")
    return {"start": 0, "end": 3}


def rolling_summary(api, model):
    api.put_chat(10)
    model.script = narration.sums_up
    return {}


def canon(api, model):
    api.put_chat(4)
    extraction.add(api, "The ferry is green.")
    extraction.add(api, "Who owns the ferry?", "arcs", resolved=True)
    model.script = narration.chronicles
    return {}


def recap(api, model):
    api.put_chat(4)
    model.script = lambda call: says("They crossed.")
    return {}


def ask(api, model):
    api.put_chat(4)
    model.script = lambda call: says('{"answer": "The estuary.", "messages": [1]}')
    return {"question": "What does the ferry cross?"}


def continuity(api, model):
    api.put_chat(3)
    extraction.add(api, "The ferry is green.")
    model.script = lambda call: says('{"conflicts": [{"claim": "It is red.", "number": 1}], "note": "It is green."}')
    return {"repair": True}


def remember(api, model):
    """A catch-up and an extraction, side by side."""
    api.put_chat(12)
    api.configure(auto_memory={"interval": 10})
    model.script = remembering.storyteller()
    return {}


def memory_repair(api, model):
    model.script = remembering.storyteller()
    api.put_chat(2)
    api.configure(auto_memory={"enabled": True, "interval": 10}, repair_memories=False)
    api.put_chat(14)
    api.work()
    api.put_chat(edit(story(14), 5, "Line 5. A flood takes the jetty."))
    return {"start": 0, "end": 9}


def model_test(api, model):
    api.put_chat(1)
    model.script = extraction.finds({})
    return {}


def index(api, model):
    """Vectors are a cache that it fills as it goes, so here it has only keywords to index."""
    api.put_chat(4)
    return {}


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        memory,
        catchup,
        side_prompt,
        side_prompt_set,
        consolidation,
        regeneration,
        regeneration_batch,
        compaction,
        topical_clip,
        extract,
        inline_summary,
        rolling_summary,
        canon,
        recap,
        ask,
        continuity,
        remember,
        memory_repair,
        model_test,
        index,
    )
}


class Crash(BaseException):
    pass


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with stepping(tmp_path_factory.mktemp("stepping"), lease_seconds=3600) as stepper:
        yield stepper


@pytest.fixture
def api(service, model):
    with service.bookmark() as rewind:
        service.use(model, max_concurrency=1)
        yield service
        rewind()


def only_for_stepped_jobs(trap):
    """The trap is global, and the shared service in this process may fire a timer. It makes no model call when idle."""
    ours = threading.current_thread()
    return lambda point: (
        ((thread := threading.current_thread()) is ours or thread.name.startswith("ask")) and trap(point)
    )


def see_through(api, kind, params, trap=None):
    """What a user does, whether or not it is the first try: submit unless it was accepted, and approve every draft."""
    faults.trap = trap and only_for_stepped_jobs(trap)
    try:
        with api.write() as tx:
            if not jobs.with_idempotency_key(tx, "it"):
                intake.submit(tx, kind, chats.get(tx, "tale"), kind.params(**params), idempotency_key="it")
        api.work()
        while drafts := ids_in(api, JobState.NEEDS_REVIEW):
            with api.write() as tx:
                commit.approve(tx, jobs.get(tx, drafts[0]), None)
                assert jobs.get(tx, drafts[0]).error is None
            api.work()
    finally:
        faults.trap = None


def ids_in(api, state):
    with api.read() as tx:
        return tx.all(select(Job.id).filter_by(state=state))


def rows(api, tables):
    found = (f"{table}: {row}" for table in tables for row in api.sqlite.execute(f"SELECT * FROM {table}"))
    return tuple(sorted(IDS_AND_TIMES.sub("*", row) for row in found))


def saved(api):
    """Which jobs have completed, as often as they did, and every row that is not the ledger's own."""
    query = "SELECT kind FROM jobs JOIN job_events AS e ON job_seq = seq WHERE e.state = 'completed' ORDER BY kind"
    return tuple(kind for (kind,) in api.sqlite.execute(query)), rows(api, set(Base.metadata.tables) - LEDGER)


def crash_at(step):
    passed = []

    def trap(point):
        passed.append(point)
        if len(passed) > step:
            raise Crash

    return trap


def test_every_kind_has_a_scenario():
    assert set(SCENARIOS) == set(load_kinds())


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.slow
def test_a_crash_anywhere_saves_once_and_whole_and_repeats_only_a_call_in_flight(api, model, name):
    kind, params = load_kinds()[name], SCENARIOS[name](api, model)
    api.work()
    with api.bookmark() as rewind:
        model.calls.clear()
        path = []
        see_through(api, kind, params, lambda point: path.append((point, saved(api))))
        points, states = zip(*path, strict=True)
        whole, prompts = saved(api), [call.prompt for call in model.calls]
        assert name in whole[0]
        assert set(points) == set(Point) - (set() if prompts else {Point.ASKING, Point.ANSWERED})
        # The story changes only in a transaction that completes a job, so no crash can leave half of it.
        assert len(set(states)) == len({completed for completed, _ in states})

        recovered = set()
        for step, point in enumerate(points):
            where = f"after a crash at step {step}, {point}"
            rewind()
            model.calls.clear()
            with pytest.raises(Crash):
                see_through(api, kind, params, crash_at(step))
            assert saved(api) == states[step], where

            in_flight = point is Point.ANSWERED or points[step - 1 : step + 1] == (Point.ANSWERED, Point.BEFORE_COMMIT)
            repeated = [model.calls[-1].prompt] if in_flight else []
            # Nothing else survives a crash, so two that leave the same rows and the same bill recover alike.
            if (wreck := (states[step], rows(api, LEDGER), len(model.calls), in_flight)) in recovered:
                continue
            recovered.add(wreck)
            api.restart()
            see_through(api, kind, params)
            assert saved(api) == whole, where
            assert Counter(call.prompt for call in model.calls) == Counter(prompts + repeated), where
