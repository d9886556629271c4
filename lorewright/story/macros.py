"""The `{{macros}}` in a Side Prompt. Names are kept without their braces."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints


def _without_braces(values: dict[str, str]) -> dict[str, str]:
    return {name.strip().removeprefix("{{").removesuffix("}}").strip(): value for name, value in values.items()}


MacroValues = Annotated[
    dict[Annotated[str, StringConstraints(max_length=200)], Annotated[str, StringConstraints(max_length=10_000)]],
    Field(max_length=100),
    AfterValidator(_without_braces),
]
"""Memory Books writes the names with their braces, so either spelling is taken."""
