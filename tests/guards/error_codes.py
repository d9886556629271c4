"""Finds every error code in the source, with the words that go with it."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from lorewright.llm.failures import FAILURES
from tests.support.hosting.service import ROOT

_CODE = re.compile(r"[a-z]+(_[a-z]+)*")
_SENTENCE = re.compile(r"(?s).*[\w…] [\w…“].*")
_JS_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|`(?:[^`\\]|\\.)*`)"""
_JS_LEAD = r"(?:\b(?:message|hint)(?::| =)|new Error\(|\b(?:notify|toast)\()"
_JS_WORDS = re.compile(rf"{_JS_LEAD}\s*((?:{_JS_STRING}\s*\+?\s*)+)")
_REPORTERS = {"Problem", "Staleness", "block", "warn", "_warn", "warning", "failed", "invalid"}
_VALUE = "…"


@dataclass(frozen=True)
class Wording:
    code: str
    file: str
    text: str


@cache
def all_wordings():
    modules = {
        path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8"))
        for package in ("api", "worker", "lorewright")
        for path in (ROOT / package).rglob("*.py")
    }
    makers = _REPORTERS | _error_classes(modules.values())
    makers |= _functions_that_make_errors(modules.values(), makers)
    found = {Wording(code, file, text) for file, tree in modules.items() for code, text in _in_module(tree, makers)}
    return sorted(found | set(_in_browser_code()), key=lambda each: (each.file, each.code, each.text))


def _error_classes(trees):
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    names = {"LorewrightError"}
    while more := {each.name for each in classes if names & set(map(_name, each.bases))} - names:
        names |= more
    return names


def _functions_that_make_errors(trees, makers):
    """A function such as `_not_a_lorebook(why)` is given its words by its callers."""
    functions = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return {function.name for function in functions if _name(function.returns) in makers}


def _name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _in_module(tree, makers):
    nodes = list(ast.walk(tree))
    values = _values_by_name(nodes)
    for node in nodes:
        match node:
            case ast.Call() if _name(node.func) in makers or (_name(node.func) == "__init__" and len(node.args) > 1):
                if _name(getattr(node.func, "value", None)) != "log":
                    texts = [text for part in (*node.args, *node.keywords) for text in _texts(part, values)]
                    yield from _paired(texts)
            case ast.Call(func=ast.Attribute(attr="append", value=ast.Attribute(attr="losses"))):
                yield from _paired(["not_carried_over", *_texts(node.args[0], values)])
            case ast.Dict():  # a table of hints by code, or an error written as JSON
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant) and key.value in {"message", "hint", *FAILURES}:
                        yield from _paired([key.value, *_texts(value, values)])
            case ast.Assign(targets=[target]) if any(_name(part) in ("hint", "refusal") for part in ast.walk(target)):
                yield from _paired(_texts(node.value, values))
            case ast.FunctionDef() if _is_validator(node):
                for error in (each.exc for each in ast.walk(node) if isinstance(each, ast.Raise) and each.exc):
                    yield from _paired(["bad_request", *_texts(error, values)])


def _is_validator(function):
    raised = (each.exc for each in ast.walk(function) if isinstance(each, ast.Raise))
    return any(isinstance(error, ast.Call) and _name(error.func) in ("ValueError", "FieldError") for error in raised)


def _paired(texts):
    texts = list(texts)
    codes = [text for text in texts if _CODE.fullmatch(text)] or ["(passed on)"]
    return [(code, text) for code in codes for text in texts if _SENTENCE.fullmatch(text)]


def _values_by_name(nodes):
    """Everything that a module assigns to a name, or returns from a function of that name."""
    values = defaultdict(list)
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=parts)):
                for name, part in zip(names, parts, strict=False):
                    values[_name(name)].append(part)
            case ast.Assign(targets=[target]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
                values[_name(target)].append(node.value)
            case ast.NamedExpr():
                values[node.target.id].append(node.value)
            case ast.FunctionDef():
                values[node.name] += [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
    return values


def _texts(node, values, seen=frozenset()):
    """The strings that an expression may give. A value that is filled in later stands as an ellipsis."""
    match node:
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr():
            yield "".join(part.value if isinstance(part, ast.Constant) else _VALUE for part in node.values)
            for part in node.values:
                if isinstance(part, ast.FormattedValue):
                    yield from (text for text in _texts(part.value, values, seen) if " " in text)
        case ast.Call(func=ast.Name(id="FieldProblem")):
            pass  # it is for programs
        case ast.Name(id=name) | ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in values:
            for value in values[name] if name not in seen else ():
                yield from _texts(value, values, seen | {name})
        case ast.Call(func=ast.Name(id="ValueError" | "FieldError")):
            yield from _texts(node.args[-1], values, seen)
        case ast.IfExp():
            yield from (*_texts(node.body, values, seen), *_texts(node.orelse, values, seen))
        case ast.Subscript():
            yield from _texts(node.value, values, seen)
        case ast.Dict():
            yield from (text for value in node.values for text in _texts(value, values, seen))
        case ast.keyword() | ast.BoolOp() | ast.BinOp() | ast.Tuple() | ast.Starred():
            yield from (text for child in ast.iter_child_nodes(node) for text in _texts(child, values, seen))


def _in_browser_code():
    for path in (ROOT / "web").rglob("*js"):
        source = path.read_text("utf-8")
        for words in _JS_WORDS.finditer(source):
            codes = re.findall(r'code: "(\w+)"', source[max(0, words.start() - 300) : words.end()])
            text = "".join(part[1:-1] for part in re.findall(_JS_STRING, words[1]))
            text = re.sub(r"\$\{(?:[^{}]|\{[^{}]*\})*(?:\}|$)", _VALUE, text)
            yield Wording(codes[-1] if codes else "(on a screen)", path.relative_to(ROOT).as_posix(), text)
