"""Write `docs/reference/` from what the code declares. To change a page, change the docstring that it comes from.

python -m scripts.reference
"""

import ast
import importlib
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import typer

from api.app import create_app
from cli.main import app as command_line
from lorewright.config import Config
from lorewright.context.blocks import BLOCKS, TURN_BLOCKS
from lorewright.living.tiers import TIERS
from lorewright.llm.failures import FAILURES
from lorewright.llm.providers import PROVIDERS
from worker.kinds import load_kinds

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "reference"

Schema = dict[str, Any]

_NOTICE = "<!-- Generated from the code by `python -m scripts.reference`. Do not edit it by hand. -->"
_REFERENCE = re.compile(r"#/components/schemas/([\w.-]+)")
_MAKES_A_PROBLEM = re.compile(
    r"(Invalid|NotFound|Conflict|NeedsApproval|TooLarge|Failed|Failure|Error|Gone|Running|Outdated|Problem|Staleness"
    r"|Unavailable|block|warn|warning|failed|invalid|__init__)$"
)
_REVIEW = {"never": "", "if_asked": "It can be held for review.", "always": "It always waits for review."}
_LISTED_ELSEWHERE = {
    frozenset(TIERS): "the [tiers](tiers.md#tiers)",
    frozenset(BLOCKS): "the [blocks](tiers.md#blocks)",
}


def _prose(text: str | None) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in (text or "").split("\n\n") if paragraph.strip()]


def _module_prose(name: str) -> list[str]:
    return _prose(importlib.import_module(name).__doc__)


def _code(values: Iterable[Any]) -> str:
    return ", ".join(f"`{value if isinstance(value, str) and value else json.dumps(value)}`" for value in values)


def _variants(schema: Schema) -> list[Schema]:
    return [variant for member in schema.get("anyOf", ()) for variant in _variants(member)] or [schema]


def _values(schema: Schema) -> Iterator[str]:
    for variant in _variants(schema):
        bounds = (("minimum", "from"), ("exclusiveMinimum", "above"), ("maximum", "up to"))
        if choices := variant.get("enum", [variant["const"]] if "const" in variant else []):
            listed = _LISTED_ELSEWHERE.get(frozenset(choices)) or _code(choices)
            yield f"one of {listed}" if len(choices) > 1 else listed
        elif limits := [f"{word} {variant[key]:,.10g}" for key, word in bounds if key in variant]:
            yield " ".join(limits)
        elif "items" in variant:
            each = " or ".join(_values(variant["items"]))
            yield f"a list with each {each}" if each else "a list"


def _item(name: str, notes: Iterable[str], description: str | None) -> str:
    label = f"- `{name}`" + (f" ({joined})" if (joined := "; ".join(filter(None, notes))) else "")
    return "\n\n  ".join(_prose(f"{label}: {description}" if description else label))


def _field(name: str, schema: Schema, required: bool = False, links: Iterable[str] = ()) -> str:
    default = schema.get("default")
    shown = f"default {_code([default])}" if default not in (None, "", []) and not isinstance(default, dict) else ""
    return _item(name, ["required" * required, shown, *_values(schema), *links], schema.get("description"))


def _heading_link(title: str, page: str = "") -> str:
    return f"[{title}]({page}#{title.lower().replace('.', '').replace(' ', '-')})"


class ApiPages:
    """The pages that come from the OpenAPI document. Each object is described on the first page that needs it."""

    def __init__(self) -> None:
        document = create_app(cast(Any, SimpleNamespace(config=Config.model_construct()))).openapi()
        self.paths: dict[str, dict[str, Schema]] = document["paths"]
        self.schemas: dict[str, Schema] = document["components"]["schemas"]
        self.links: dict[str, str] = {}
        """Where each object was described, by its name."""

    def settings(self) -> Iterator[str]:
        yield "# Settings"
        yield (
            "`PATCH /v1/settings` sets the defaults for every chat, and `settings` in `PATCH /v1/chats/{chat}` sets "
            "one chat's. Both take a JSON merge patch, in which null puts a setting back. A chat's settings override "
            "its profile's, which override the workspace's. Jobs read them when they run, not when they are queued. "
            "Where no default is shown, it is null or empty."
        )
        yield from self._sections("Settings", "General", "", "settings.md")

    def profiles(self) -> Iterator[str]:
        yield "# Profiles and providers"
        yield "A profile says which model to call. Save one with `PUT /v1/profiles/{name}`."
        yield from self._sections("Profile", "Fields", "", "profiles.md")
        yield "## Providers"
        for name in PROVIDERS:
            yield from (f"### `{name}`", *_module_prose(f"lorewright.llm.providers.{name}"))

    def jobs(self) -> Iterator[str]:
        yield "# Job kinds"
        yield "Send a job to `POST /v1/jobs` or `POST /v1/preflight`. Beside its `kind` and `params`, it has these."
        shared = self.schemas["MemoryRequest"]
        yield "\n".join(self._fields(shared, without=("kind", "params")))
        requests = self.paths["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["schema"]
        for name, kind in load_kinds().items():
            yield f"## `{name}`"
            yield from _module_prose(type(kind).__module__)
            yield f"The screens call it “{kind.label}”. {_REVIEW[kind.review]}".strip()
            yield "\n".join(self._fields(self.schemas[kind.params.__name__])) or "It takes no parameters."
        self.links |= dict.fromkeys(_REFERENCE.findall(str(requests)), "[a job](jobs.md)")

    def routes(self) -> Iterator[str]:
        yield "# Routes"
        yield "[The REST API](../api.md) has the rules that all routes share. The [objects](#objects) come last."
        by_tag, private = defaultdict(list), []
        for path, operations in self.paths.items():
            for method, operation in operations.items():
                if "may change in any release" in " ".join(_prose(operation.get("description"))):
                    private.append(f"{method.upper()} {path}")
                else:
                    by_tag[operation["tags"][0]].append((f"{method.upper()} {path}", operation))
        for tag, routes in sorted(by_tag.items()):
            yield f"## Routes for {tag}"
            for route, operation in routes:
                yield from (f"### `{route}`", *self._route(operation))
        # The compatibility test guards what the manual writes as code, so these are plain text.
        yield from ("## For Lorewright's own screens", f"These may change in any release: {', '.join(private)}.")
        yield "## Objects"
        described: dict[str, str] = {}
        sent = self._reachable(str([each.get("requestBody") for routes in by_tag.values() for _, each in routes]))
        for name in sorted(self._reachable(str(list(by_tag.values())))):
            schema = json.loads(json.dumps(self.schemas[name]))
            if name not in sent:
                schema["required"] = ()
            for field in schema.get("properties", {}).values():
                if len(text := field.get("description", "")) > 150 and described.setdefault(text, name) != name:
                    field["description"] = f"As in {_heading_link(described[text])}."
            yield from (f"### {name}", *_prose(schema.get("description")))
            yield "\n".join(self._fields(schema)) or f"It is {next(_values(schema), 'an object')}."

    def _route(self, operation: Schema) -> Iterator[str]:
        yield from _prose(operation.get("description") or f"{operation['summary'].capitalize()}.")
        parameters = [each for each in operation.get("parameters", ()) if each["in"] != "path"]
        lines = [_field(each["name"], each["schema"], each["required"], self._linked(each)) for each in parameters]
        answers = [each for status, each in operation["responses"].items() if status.startswith("2")]
        for label, part in (("The body", operation.get("requestBody")), ("The answer", answers)):
            if links := self._linked(part):
                lines.append(f"- {label} is {' or '.join(links)}.")
        yield "\n".join(lines)

    def _linked(self, value: Any) -> list[str]:
        def link(name: str) -> str:
            if name.startswith("Page_"):
                return f"a list of {self._linked(self.schemas[name])[0]}"
            return self.links.get(name) or _heading_link(name)

        return list(dict.fromkeys(map(link, _REFERENCE.findall(str(value)))))

    def _reachable(self, text: str) -> set[str]:
        found: set[str] = set()
        pending = set(_REFERENCE.findall(text))
        while pending := pending - found - self.links.keys():
            found |= pending
            pending = set(_REFERENCE.findall(str([self.schemas[name] for name in pending])))
        return {name for name in found if not name.startswith("Page_")}

    def _fields(self, schema: Schema, without: Iterable[str] = ()) -> list[str]:
        """One line for each field, except that those with only a name share the first."""
        fields = {name: field for name, field in schema.get("properties", {}).items() if name not in without}
        required = schema.get("required", ())
        lines = {name: _field(name, field, name in required, self._linked(field)) for name, field in fields.items()}
        bare = [name for name, line in lines.items() if line == f"- `{name}`"]
        return [f"- {_code(bare)}"] * bool(bare) + [line for name, line in lines.items() if name not in bare]

    def _sections(self, model: str, title: str, prefix: str, page: str) -> Iterator[str]:
        """An object's fields by their dotted names, and then a section for each object inside it."""
        self.links[model] = _heading_link(title, page)
        schema, lines = self.schemas[model], []
        inner: list[str] = []
        for name, field in schema["properties"].items():
            [child] = _REFERENCE.findall(str(field)) or [None]
            if child and child not in self.links:
                step = ".NAME." if "additionalProperties" in field else "[]." if "items" in field else "."
                inner += self._sections(child, prefix + name, prefix + name + step, page)
            if ".NAME." in prefix:  # each name has defaults of its own
                field = field | {"default": None}
            lines.append(_field(prefix + name, field, links=[f"see {link}" for link in self._linked(field)]))
        yield from (f"## {title}", *_prose(schema.get("description") if prefix else None), "\n".join(lines), *inner)


def commands() -> Iterator[str]:
    yield "# Commands and variables"
    yield (
        "Where this page says `lorewright`, type `./start.sh`, or `.\\Start.bat` on Windows. Every command has "
        "`--help`. The exit code is 0 for success, 1 for an error, 2 for a mistyped command and 130 after Ctrl-C."
    )
    yield from _command("lorewright", typer.main.get_command(command_line))
    yield "## Environment variables"
    yield 'Set them before starting, as in `export LOREWRIGHT_EMBEDDINGS=off` or `$env:LOREWRIGHT_EMBEDDINGS = "off"`.'
    fields = Config.model_json_schema()["properties"]
    yield "\n".join(_field(f"LOREWRIGHT_{name.upper()}", field) for name, field in fields.items())


def _command(name: str, command: Any) -> Iterator[str]:
    yield from (f"## `{name}`", *_prose(command.help))
    records = filter(None, (each.get_help_record(typer.Context(command)) for each in command.params))
    yield "\n".join(_item(label, [], text) for label, text in records)
    for child, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            yield from _command(f"{name} {child}", subcommand)


def tiers() -> Iterator[str]:
    yield from ("# Tiers and blocks", "## Blocks")
    yield (
        "A block is the text that one tier adds to a prompt. These are the defaults of "
        "[`context.tiers`](settings.md#contexttiers), in the prompt's order. A text that does not fit is cut, and a "
        "list drops its oldest or least important items. Each macro also has a name that begins with `smartmemory-`. "
        "[Architecture](../architecture.md#the-prompt) explains the head and the tail."
    )
    rows = ["| Block | On the screens | Tokens | Place | Macro |", "|---|---|---|---|---|"]
    for name, block in BLOCKS.items():
        label = TIERS[name].label if name in TIERS else TURN_BLOCKS[name].label
        place = "Head" if block.depth is None else f"Depth {block.depth}"
        rows.append(f"| `{name}` | {label} | {block.budget} | {place} | `{{{{lw-{block.macro or name}}}}}` |")
    yield from ("\n".join(rows), "## Tiers")
    for name, tier in TIERS.items():
        yield from (f"### `{name}`", *_module_prose(f"lorewright.living.tiers.{name}"))
        lists = (("An item needs", tier.required), ("Its types are", tier.types))
        lines = [f"- The screens call it “{tier.label}”."]
        lines += [f"- {lead} {_code(names)}." for lead, names in lists if names]
        lines += [f"- Each {kind or 'such'} card has {_code(names)}." for kind, names in tier.card_fields.items()]
        yield "\n".join(lines)


def errors() -> Iterator[str]:
    yield "# Error and warning codes"
    yield (
        "Each code is listed with one example of its message or hint, in which an ellipsis stands for a name, a "
        "number or a cause. The words may change in any release."
    )
    texts: dict[str, list[str]] = defaultdict(list)
    for package in ("api", "cli", "lorewright", "worker"):
        for path in sorted((ROOT / package).rglob("*.py"), key=Path.as_posix):
            for code, words in _problems_in(ast.parse(path.read_text("utf-8"))):
                texts[code].append(words)
    for code, (_, hint) in FAILURES.items():
        texts[code] = [hint]
    yield "\n".join(_item(code, [], max(each, key=len).replace("<", "&lt;")) for code, each in sorted(texts.items()))


def _problems_in(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """The code and words of each call that makes a problem, such as `Conflict("code", "Message.", hint)`."""
    assigned: dict[str, str] = {}
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Call)]
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(node, ast.Assign):
            assigned[ast.unparse(node.targets[0])] = _literal(node.value, assigned)
        elif not (name := ast.unparse(node.func)).startswith(("log.", "Field")) and "Metric" not in name:
            texts = [_literal(each, assigned) for each in (*node.args, *(each.value for each in node.keywords))]
            codes = [text for text in texts if re.fullmatch(r"[a-z]+(_[a-z]+)*", text)]
            words = " ".join(text for text in texts if re.search(r"\w \w", text))
            is_known = bool(_MAKES_A_PROBLEM.search(name))
            if codes and is_known + ("_" in codes[-1]) + words.endswith(".") > 1:  # no one sign is proof
                yield codes[-1], words


def _literal(node: ast.expr, assigned: dict[str, str]) -> str:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return assigned.get(name, "")
        case ast.JoinedStr():
            return re.sub("…+", "…", "".join(_literal(part, {}) or "…" for part in node.values))
    return ""


def _wrapped(line: str) -> str:
    if line.startswith(("|", "#")):
        return line
    indent = "  " if line.startswith(("- ", "  ")) else ""
    return textwrap.fill(line, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def pages() -> dict[str, str]:
    """The text of each page, by its file name."""
    api = ApiPages()
    writers = (api.settings, api.profiles, api.jobs, api.routes, commands, tiers, errors)
    texts = {f"{write.__name__}.md": "\n\n".join(filter(None, [_NOTICE, *write()])) for write in writers}
    return {name: "\n".join(map(_wrapped, text.split("\n"))) + "\n" for name, text in texts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, page in pages().items():
        (FOLDER / file_name).write_text(page, "utf-8", newline="\n")
