"""A sensible request for every route, worked out from the OpenAPI document, so that new routes are tested unasked."""

from dataclasses import dataclass, replace

from tests.support.api import segment
from tests.support.furnished import file_for

_LAST = ("/stop", "/queue/pause")
_PLAIN = {"integer": 1, "number": 1, "boolean": True, "array": [], "object": {}, "string": "Maren"}
_BODIES = {
    "POST /chats/{chat}/facts": {"tier": "long_term", "text": "Odo keeps bees."},
    "PATCH /chats/{chat}/facts/{fact}": {"text": "Odo keeps wasps."},
    "POST /chats/{chat}/folds": {"start": 30, "end": 32},
    "POST /chats/{chat}/clips": {"title": "Bees", "text": "Odo keeps bees."},
    "POST /chats/{chat}/clips/preview": {"title": "Bees", "text": "Odo keeps bees."},
    "PUT /profiles/{name}": {"model": "scripted"},
    "POST /reachability": {"model": "scripted"},
}


@dataclass(frozen=True)
class Request:
    method: str
    template: str
    parts: dict
    query: dict
    body: object = None
    headers: dict | None = None

    @property
    def path(self):
        return self.template.format_map({name: _segment(value) for name, value in self.parts.items()})

    def aimed_at(self, model):
        """Whatever address it names or would default to becomes the scripted model's, and embeddings stay off."""
        query, body = self.query, self.body
        if self.template == "/import":
            query = query | {"sillytavern_url": model.url}
        if isinstance(body, dict) and self.template == "/embeddings":
            body = body | {"provider": "off", "base_url": model.url}
        elif isinstance(body, dict) and "base_url" in body:
            body = body | {"base_url": model.url}
        return replace(self, query=query, body=body)

    def send(self, api, model):
        request = self.aimed_at(model)
        query = "&".join(
            f"{_segment(name)}={_segment(each)}"
            for name, value in request.query.items()
            for each in (value if isinstance(value, list) else [value])
        )
        return api.request(request.method, f"{request.path}?{query}", request.body, request.headers)


def _segment(value):
    """Dots are escaped, or the client would take `..` for a step up the path."""
    return segment(str(value).encode("utf-8", "surrogatepass").decode("utf-8", "replace")).replace(".", "%2E")


@dataclass(frozen=True)
class Operation:
    method: str
    template: str
    spec: dict
    schemas: dict

    def __str__(self):
        return f"{self.method} {self.template}"

    def parameters(self, where):
        return {each["name"]: each for each in self.spec.get("parameters", ()) if each["in"] == where}

    @property
    def body_schemas(self):
        content = self.spec.get("requestBody", {}).get("content", {})
        return self.choices(content["application/json"]["schema"]) if "application/json" in content else []

    def choices(self, schema):
        """The alternatives that it allows, other than null, with references followed."""
        if "$ref" in schema:
            return self.choices(self.schemas[schema["$ref"].rpartition("/")[2]])
        if alternatives := schema.get("anyOf") or schema.get("oneOf"):
            return [choice for each in alternatives for choice in self.choices(each)]
        return [] if schema.get("type") == "null" else [schema]

    def known(self, name, things):
        if name == "name" and "{name}" in self.template:
            name = "entity" if "entities" in self.template else "profile"
        return things.get(name, [])

    def smallest(self, schema, things, name=""):
        schema = self.choices(schema)[0]
        if fixed := schema.get("enum") or ("const" in schema and [schema["const"]]):
            return fixed[0]
        if known := self.known(name, things):
            return known[0]
        if "properties" in schema:
            wanted = {*schema.get("required", ()), "params"} & schema["properties"].keys()
            return {key: self.smallest(schema["properties"][key], things, key) for key in sorted(wanted)}
        if name == "jobs":
            return things["job_id"][:1]
        return _PLAIN[schema.get("type", "string")]

    def requests(self, things):
        """One for each shape of its body, and one for each of the things that its last parameter can name."""
        parts, query = (
            {
                name: self.smallest(parameter["schema"], things, name)
                for name, parameter in self.parameters(where).items()
                if parameter.get("required")
            }
            for where in ("path", "query")
        )
        bodies = [self.smallest(schema, things) | _BODIES.get(str(self), {}) for schema in self.body_schemas]
        if not bodies:
            bodies = [file_for(self.template, "Elsewhere") if "requestBody" in self.spec else None]
        last = max(parts, key=lambda name: self.template.index(f"{{{name}}}"), default=None)
        others = [parts | {last: value} for value in self.known(last, things)[1:]]
        return [
            *(Request(self.method, self.template, parts, query, body) for body in bodies),
            *(Request(self.method, self.template, other, query, bodies[0]) for other in others),
        ]


def document_of(api):
    return api.http.get(f"{api.url}/openapi.json").json()


def operations_in(document):
    """Those under /v1, with what destroys things after what needs them."""
    found = [
        Operation(method.upper(), path.removeprefix("/v1"), spec, document["components"]["schemas"])
        for path, methods in document["paths"].items()
        for method, spec in methods.items()
        if path.startswith("/v1")
    ]
    return sorted(
        found, key=lambda each: (each.method != "GET", each.method == "DELETE", each.template in _LAST, -len(str(each)))
    )
