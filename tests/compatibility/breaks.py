"""What a client of an older version would miss in a newer one. Anything that is merely added is no break."""

from tests.support.operations import operations_in


def in_documents(old, new):
    current = {str(operation): operation for operation in operations_in(new)}
    yield from (f"{path} is gone" for path in old["paths"].keys() - new["paths"].keys() if not path.startswith("/v1"))
    for before in operations_in(old):
        if after := current.get(str(before)):
            yield from (f"{before}: {what}" for what in _Change(before, after).breaks())
        else:
            yield f"{before} is gone"


class _Change:
    def __init__(self, before, after):
        self.before, self.after = before, after
        self._entered = set()  # a schema may contain itself

    def breaks(self):
        old, new = self.before, self.after
        for where in ("path", "query", "header"):
            yield from self._of_schema(
                _as_object(old.parameters(where)), _as_object(new.parameters(where)), where, True
            )
        body, new_body = old.spec.get("requestBody", {}), new.spec.get("requestBody", {})
        if new_body.get("required") and not body.get("required"):
            yield "body has become required"
        yield from self._of_content(body, new_body, "body", True)
        for status, answer in old.spec["responses"].items():
            if status in new.spec["responses"]:
                yield from self._of_content(answer, new.spec["responses"][status], f"answer {status}", False)
            else:
                yield f"answer {status} is gone"

    def _of_content(self, old, new, where, sent):
        for type_, content in old.get("content", {}).items():
            if type_ in new.get("content", {}):
                yield from self._of_schema(content["schema"], new["content"][type_]["schema"], where, sent)
            else:
                yield f"{where} is gone"

    def _of_schema(self, old, new, where, sent):
        """`sent`: by the client. Each old alternative is held against the new one that is most like it."""
        for choice in self.before.choices(old):
            if id(choice) not in self._entered:
                self._entered.add(id(choice))
                compared = [list(self._of_choice(choice, other, where, sent)) for other in self.after.choices(new)]
                self._entered.remove(id(choice))
                yield from min(compared, key=len, default=[f"{where} is gone"])

    def _of_choice(self, old, new, where, sent):
        if new.get("type", old.get("type")) != old.get("type"):
            yield f"{where} is no longer of the type {old.get('type')}"
        if allowed := _values(new):
            yield from (f"{where} lacks {value!r}" for value in _values(old) or ["any value"] if value not in allowed)
        for name, inner in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self._of_schema(inner, new["properties"][name], f"{where}.{name}", sent)
            else:
                yield f"{where}.{name} is gone"
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        if sent:
            yield from (f"{where}.{name} has become required" for name in sorted(now - was))
        for members in ("items", "additionalProperties"):
            if isinstance(old.get(members), dict) and isinstance(new.get(members), dict):
                yield from self._of_schema(old[members], new[members], f"{where}[]", sent)


def _values(schema):
    return schema.get("enum", [schema["const"]] if "const" in schema else [])


def _as_object(parameters):
    return {
        "properties": {name: each["schema"] for name, each in parameters.items()},
        "required": [name for name, each in parameters.items() if each.get("required")],
    }


def in_answers(old, new, where):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from in_answers(value, new[key], f"{where}.{key}") if key in new else [f"{where}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from in_answers(*pair, f"{where}[{index}]")
    elif old != new:
        yield f"{where} was {old!r:.80} and is {new!r:.80}"
