from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from api.gate import CurrentWorkspace
from api.wire import Page, Paged, PathName, new_router
from lorewright.db.database import Tx
from lorewright.errors import Problem
from lorewright.library import profiles
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile, ProfileFields
from lorewright.llm.providers import check_reachable
from lorewright.queue import timers

router = new_router("profiles")


class ProfileView(ProfileFields):
    name: str
    default: bool
    has_api_key: bool
    has_account_password: bool
    has_basic_auth_password: bool
    extra_header_names: list[str]
    rejected_fields: list[str]
    """Request fields that the server refused, and that are now left out."""


class Reachability(BaseModel):
    ok: bool
    problem: Problem | None = None


def _view(tx: Tx, name: str) -> ProfileView:
    profile = profiles.get(tx, name)
    return ProfileView(
        **profile.model_dump(),
        name=name,
        default=tx.workspace.default_profile == name,
        has_api_key=bool(profile.api_key),
        has_account_password=bool(profile.account_password),
        has_basic_auth_password=bool(profile.basic_auth_password),
        extra_header_names=sorted(profile.headers),
        rejected_fields=sorted(profiles.rejected_fields(tx, name)),
    )


@router.get("/profiles")
def list_profiles(workspace: CurrentWorkspace, paging: Paged) -> Page[ProfileView]:
    with workspace.read() as tx:
        return paging.of(profiles.names(tx), lambda name: _view(tx, name))


@router.get("/profiles/{name}")
def get_profile(workspace: CurrentWorkspace, name: PathName) -> ProfileView:
    with workspace.read() as tx:
        return _view(tx, name)


@router.put("/profiles/{name}")
def put_profile(
    workspace: CurrentWorkspace,
    name: PathName,
    profile: Profile,
    default: Annotated[bool | None, Query(description="Left out: only the first profile becomes the default.")] = None,
) -> ProfileView:
    """Save a profile. An omitted key or password is kept, unless the address or the password's user changes.

    The first profile becomes the default. Saving forgets what was measured, and the `rejected_fields`: optional fields
    that the model refused, which are left out from then on. `max_tokens` is then sent as `max_completion_tokens`,
    `json_schema` as `json_object`, `schema_bounds` drops the bounds and `response_format` the schema.
    """
    with workspace.write() as tx:
        profiles.put(tx, name, profile, default=default)
        timers.retry_capped_jobs(tx)
        return _view(tx, name)


@router.delete("/profiles/{name}", status_code=204)
def delete_profile(workspace: CurrentWorkspace, name: PathName) -> None:
    with workspace.write() as tx:
        profiles.delete(tx, name)


@router.post("/reachability")
def reach_profile(_: CurrentWorkspace, profile: Profile) -> Reachability:
    """Whether anything answers at a profile's address. Nothing is stored and no model is called.

    It is for Lorewright's own screens, and may change in any release.
    """
    try:
        check_reachable(profile)
    except ModelFailure as failure:
        return Reachability(ok=False, problem=failure.problem)
    return Reachability(ok=True)
