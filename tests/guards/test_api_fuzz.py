"""No request may be answered with a 5xx, crash a job, or leave behind something that cannot be read."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.guards.fuzzing import BAD_NUMBERS, BAD_TEXT, EFFORT
from tests.support.operations import Request, operations_in

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300 * EFFORT)]

MERGE_PATCHES = {"PATCH /settings": "Settings", "PATCH /chats/{chat}/facts/{fact}": "NewFact"}
"""Bodies that are declared as any object, with the schema of what they patch."""


def faults_of(target, requests_for):
    """The workspace is read and put back after each group of routes, or with more effort after each route."""
    rounds, faults = defaultdict(list), []
    for operation in operations_in(target.document):
        rounds[str(operation) if EFFORT > 1 else operation.spec["tags"][0]].append(operation)
    for name, operations in rounds.items():
        for operation in operations:
            faults += [ascii(request)[:400] for request in requests_for(operation) if target.crashes(request)]
        faults += [f"{view} after {name}" for view in target.broken_views()]
        target.reset()
    return "\n".join(faults)


def grounded(value, operation, things, draw, name=""):
    """Generated names find nothing, so most are swapped for real ones, which reach the handlers."""
    if isinstance(value, dict):
        return {key: grounded(inner, operation, things, draw, key) for key, inner in value.items()}
    known = operation.known(name, things)
    return draw(st.sampled_from([*known * 5, value])) if known else value


def generated(operation, schema, things):
    source, found = schema[f"/v1{operation.template}"][operation.method], []
    modes = GenerationMode if operation.body_schemas or operation.parameters("query") else [GenerationMode.POSITIVE]

    @settings(max_examples=3 * EFFORT, phases=[Phase.generate])
    @given(st.one_of([source.as_strategy(generation_mode=mode) for mode in modes]), st.data())
    def collect(case, data):
        body = case.body if isinstance(case.body, dict | list | str | bytes | int | float) else None
        values = (case.path_parameters or {}, case.query or {}, body)
        parts, query, body = (grounded(each, operation, things, data.draw) for each in values)
        headers = {name: value for name, value in (case.headers or {}).items() if name.lower() != "authorization"}
        headers = {name: str(value).strip().encode("latin-1") for name, value in headers.items()}
        found.append(Request(operation.method, operation.template, parts, query, body, headers))

    collect()
    return found


def test_requests_generated_from_the_document(target):
    unguarded = {  # or most of the invalid requests would merely lack the token
        path: {method: spec | {"security": []} for method, spec in methods.items()}
        for path, methods in target.document["paths"].items()
    }
    schema = schemathesis.openapi.from_dict(target.document | {"paths": unguarded})
    assert faults_of(target, lambda operation: generated(operation, schema, target.things)) == ""


def bad_values(operation, schema, things, usual=None):
    """Values of the right type, each with one thing in it that Python, JSON or a database handles badly."""
    for choice in operation.choices(schema):
        if "enum" in choice or "const" in choice:
            continue
        match choice.get("type"):
            case "string":
                yield from BAD_TEXT
            case "integer" | "number":
                yield from [n for n in BAD_NUMBERS if choice.get("minimum", n) <= n <= choice.get("maximum", n)]
            case "array":
                yield from ([bad] for bad in bad_values(operation, choice.get("items", {}), things))
            case "object" if "properties" in choice:
                sound = operation.smallest(choice, things) if usual is None else usual
                for name, inner in choice["properties"].items():
                    yield from (sound | {name: bad} for bad in bad_values(operation, inner, things))
            case "object" | None:
                yield from ({text: "low"} for text in BAD_TEXT)
                yield from ({"content": bad} for bad in (*BAD_TEXT, BAD_NUMBERS[2]))


def spoilt(operation, things):
    requests = operation.requests(things)
    first, schemas = requests[0], operation.body_schemas
    if name := MERGE_PATCHES.get(str(operation)):
        schemas = [operation.schemas[name]]
    yield from requests
    for where, field in (("path", "parts"), ("query", "query")):
        for name, parameter in operation.parameters(where).items():
            for bad in bad_values(operation, parameter["schema"], things):
                yield replace(first, **{field: getattr(first, field) | {name: bad}})
    for request, schema in zip(requests, schemas, strict=False):
        yield from (replace(request, body=bad) for bad in bad_values(operation, schema, things, request.body))


def test_a_nul_half_an_emoji_or_a_huge_number_in_each_field(target):
    def share(operation):
        """A plain run leaves most of them to the long one. A step of 5 still meets each kind of bad value."""
        step = 1 if EFFORT > 1 or "living memory" in operation.spec["tags"] else 5
        return islice(spoilt(operation, target.things), 0, None, step)

    assert faults_of(target, share) == ""
