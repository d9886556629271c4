"""SillyTavern's Custom source, which is usually a local server that would cut a long prompt silently."""

import re
import textwrap
from contextlib import suppress

import httpx

from lorewright.llm.profile import Profile
from lorewright.llm.providers.sillytavern.routing import Route

_ASKS_FOR_USAGE = '{"stream_options": {"include_usage": true}}'
_PREAMBLE = re.compile(r"(?:[ \t]*(?:#.*|---[ \t]*)?\r?\n)*")
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")


def asking_for_usage(include_body: str) -> str:
    """The user's `custom_include_body` with `stream_options` added, since SillyTavern forwards that no other way.

    SillyTavern takes a YAML mapping or a list of mappings, of which later ones win. The user's text is not parsed and
    written again, because another YAML parser would read some values differently.
    """
    own = textwrap.dedent(_PREAMBLE.sub("", include_body + "\n", count=1))
    if own.startswith("["):
        return f"[{_ASKS_FOR_USAGE}, {own[1:]}"
    items = own if re.match(r"-\s", own) else "-\n" + textwrap.indent(own, "  ")
    return f"- {_ASKS_FOR_USAGE}\n{items}"


def direct_profile(profile: Profile, route: Route) -> Profile | None:
    """A profile without any key for the server behind the route, to ask it what SillyTavern cannot pass on.

    It is `None` if the address would name another machine here than it does for SillyTavern.
    """
    with suppress(ValueError):
        direct = Profile(base_url=route.fields.get("custom_url", ""), model=route.model or "any")
        if _is_loopback(profile.base_url) or not _is_loopback(direct.base_url):
            return direct
    return None


def _is_loopback(address: str) -> bool:
    return bool(_LOOPBACK.fullmatch(httpx.URL(address).host))
