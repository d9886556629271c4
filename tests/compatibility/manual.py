"""Which routes, parameters and fields of an OpenAPI document a manual shows. Only those are promised to users.

The manual shows what it writes as code. A doubtful case counts as shown, because a missed break is the worse mistake.
"""

import re
from collections import defaultdict
from copy import deepcopy
from pathlib import Path

ALSO_GUARDED = Path(__file__).with_name("also_guarded.md")

_LISTS_AND_ERRORS = {"items", "next", "error", "code", "message", "hint"}  # shown once, for all routes
_CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
_METHOD = re.compile(r"\b(?:GET|PUT|POST|PATCH|DELETE)\b")
_PARAMETER = re.compile(r"{\w+}")
_PATH = re.compile(r"(?:(?<![\w/.}<])|(?<=:8484))/[\w{][\w{}/.-]*")


def pages_of(checkout):
    files = [checkout / "README.md", *sorted((checkout / "docs").rglob("*.md")), ALSO_GUARDED]
    return [file.read_text("utf-8") for file in files]


def shown_in(pages, document):
    """The routes that `pages` show, each with its parameters, and the fields that they show of each schema.

    A field of an answer must be named on a page that shows a route with that answer. What a client sends may be named
    on any page, because settings and job parameters are described far from their routes.
    """
    schemas = document["components"]["schemas"]
    words = [set(re.findall(r"\w+", " ".join(_CODE.findall(page)))) for page in pages]
    all_words = set().union(*words)
    routes, names, sent = {}, defaultdict(set), set()
    for page, page_words in zip(pages, words, strict=True):
        for method, path in _routes_on(page, document["paths"]):
            spec = document["paths"][path][method]
            routes[f"{method.upper()} {path}"] = sorted(
                parameter["name"]
                for parameter in spec.get("parameters", ())
                if parameter.get("required") or parameter["in"] == "header" or parameter["name"] in all_words
            )
            # Settings are sent as a free-form patch, so only the answer has their schema.
            sent |= _schemas_in(spec if path == "/v1/settings" else spec.get("requestBody"), schemas)
            for schema in _schemas_in(spec["responses"], schemas):
                names[schema] |= page_words | _LISTS_AND_ERRORS
    for schema in sent:
        names[schema] |= all_words | set(schemas[schema].get("required", ()))
    return {
        "routes": dict(sorted(routes.items())),
        "fields": {name: sorted(names[name] & schemas[name].get("properties", {}).keys()) for name in sorted(names)},
    }


def reduced_to(shown, document):
    """A copy of `document` without the routes, parameters and fields that `shown` lacks."""
    document, paths = deepcopy(document), defaultdict(dict)
    for route, parameters in shown["routes"].items():
        method, path = route.split()
        spec = paths[path][method.lower()] = document["paths"][path][method.lower()]
        spec["parameters"] = [each for each in spec.get("parameters", ()) if each["name"] in parameters]
    for name, fields in shown["fields"].items():
        schema = document["components"]["schemas"][name]
        schema["properties"] = {field: schema["properties"][field] for field in fields}
    return document | {"paths": dict(paths)}


def _routes_on(page, paths):
    """The methods and paths that one page shows. A path without `/v1` may continue any full path on the page."""
    page = page.replace("$api/", "/v1/")
    mentions = [(set(_METHOD.findall(code)), _PATH.findall(code)) for code in _code_by_passage(page)]
    full = [path for _, written in mentions for each in written for path in _matching(each, paths)]
    bases = {"/".join(path.split("/")[:length]) for path in full for length in range(3, path.count("/") + 2)}
    for methods, written in mentions:
        for each in written:
            for path in _matching(each, paths) or _continuing(each, bases, paths):
                # A collection that is named without a method stands for all the routes under it.
                under = [] if methods or "{" in path else [other for other in paths if other.startswith(f"{path}/")]
                for shown in (path, *under):
                    yield from ((method, shown) for method in paths[shown] if not methods or method.upper() in methods)


def _code_by_passage(page):
    """The code of each paragraph, table row and line of an example. A method applies to the paths of its passage."""
    for index, part in enumerate(page.split("```")):
        if index % 2:
            yield from part.splitlines()
        else:
            yield from (" ".join(_CODE.findall(passage)) for passage in re.split(r"\n(?=[\n|])", part))


def _matching(written, paths):
    """The templates that a written path fits. As in routing, a literal segment wins over a parameter."""
    parts = written.rstrip("/.").split("/")
    fitting = [
        path
        for path in paths
        if path.count("/") + 1 == len(parts)
        and all(ours == theirs or ours.startswith("{") for ours, theirs in zip(path.split("/"), parts, strict=True))
    ]
    return sorted(fitting, key=lambda path: path.count("{"))[:1]


def _continuing(written, bases, paths):
    """The templates that are one of `bases` followed by the written path, whatever it calls their parameters."""
    wanted = {_PARAMETER.sub("{}", base + written) for base in bases}
    return [path for path in paths if _PARAMETER.sub("{}", path) in wanted]


def _schemas_in(value, schemas):
    """The names of the schemas that `value` refers to, directly or through other schemas."""
    found, pending = set(), [value]
    while pending:
        for name in set(re.findall(r"#/components/schemas/([\w.-]+)", str(pending.pop()))) - found:
            found.add(name)
            pending.append(schemas[name])
    return found
