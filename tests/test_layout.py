"""Rules of the layout that the linters cannot check."""

import ast
import re
from collections import Counter, defaultdict

from tests.support.hosting.service import ROOT

MOST_MODULES = 25
SOURCE = ("api", "cli", "lorewright", "worker")
TYPE_NAME = re.compile(r"[A-Z]\w*[a-z]\w*")


def modules(folders, *suffixes):
    return [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in suffixes]


def types_in(module):
    """The names of the classes and type aliases at the top level, without a leading underscore."""
    for node in ast.parse(module.read_bytes()).body:
        if isinstance(node, ast.ClassDef):
            yield node.name.lstrip("_")
        elif isinstance(node, ast.Assign):
            yield from filter(TYPE_NAME.fullmatch, (ast.unparse(target).lstrip("_") for target in node.targets))


def test_no_folder_holds_too_many_modules():
    found = modules((*SOURCE, "benchmarks", "scripts", "tests", "web"), ".py", ".js")
    sizes = Counter(path.parent for path in found if path.stem != "__init__")
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}


def test_no_type_name_is_defined_twice():
    places = defaultdict(list)
    for module in modules(SOURCE, ".py"):
        for name in types_in(module):
            places[name].append(module)
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
