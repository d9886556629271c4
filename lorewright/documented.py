"""Models whose fields' docstrings describe them in the API's document."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, GetJsonSchemaHandler


class Documented(BaseModel):
    # Pydantic's `use_attribute_docstrings` reads the source on import, which makes start-up over a tenth slower.
    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        described = {name: text for base in reversed(cls.__mro__) for name, text in _docstrings(base).items()}
        for name, field in handler.resolve_ref_schema(schema).get("properties", {}).items():
            if name in described:
                field.setdefault("description", described[name])
        return schema


@cache
def _docstrings(model: type) -> dict[str, str]:
    found = {}
    for neighbours in pairwise(_body(model) if issubclass(model, Documented) else []):
        match neighbours:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found


def _body(model: type) -> list[ast.stmt]:
    """Nothing for one that was made at run time."""
    module = ast.parse(inspect.getsource(sys.modules[model.__module__]))
    classes = {each.name: each.body for each in module.body if isinstance(each, ast.ClassDef)}
    return classes.get(model.__name__, [])
