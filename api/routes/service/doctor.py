from contextlib import closing
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from api.gate import CurrentWorkspace
from api.wire import PathName, new_router
from lorewright.errors import LorewrightError, Problem
from lorewright.library import profiles
from lorewright.llm.exchange import Model
from lorewright.llm.profile import ModelName, Profile
from lorewright.llm.providers import list_models
from lorewright.llm.transport import Transport
from lorewright.text.strings import Name
from worker import doctor
from worker.profile_test import ProfileTest

router = new_router("doctor")


class UnfinishedProfile(Profile):
    model: ModelName = "any"


class OfferedModels(BaseModel):
    models: list[Model]
    problem: Problem | None = None


@router.post("/doctor")
def examine(workspace: CurrentWorkspace, order: doctor.DoctorRequest | None = None) -> doctor.DoctorReport:
    """Check the installation and the profiles. A check that fails is an answer, not an error.

    It checks the `database`, `migrations`, `broker`, `workers`, `disk`, `embeddings` and `profiles`. The disk is a
    warning under 1 GB and fails under 50 MB. The embeddings check may download the local model.
    """
    return doctor.examine(workspace.engine, workspace.workspace_id, order or doctor.DoctorRequest())


@router.post("/profiles/{name}/test")
def test_profile(workspace: CurrentWorkspace, name: PathName) -> ProfileTest:
    """The doctor's checks of one profile, with one call for a memory of a three-line scene.

    It checks `reachability`, `key`, `model`, `context_size` and `structured_output`. A second call asks for 16 tokens
    under living memory's schema, which is the largest. Both count as one towards usage and the daily cap, which never
    stops them.
    """
    return doctor.test_profile(workspace.engine, workspace.workspace_id, name)


@router.post("/models")
def offered_models(
    workspace: CurrentWorkspace,
    profile: UnfinishedProfile,
    keys_of: Annotated[Name | None, Query(description="A stored profile, whose keys serve at its own address.")] = None,
) -> OfferedModels:
    """The models that a server offers, for an unfinished profile. Nothing is stored and no model is called."""
    with workspace.read() as tx:
        with_keys = profiles.with_kept_secrets(profile, profiles.find(tx, keys_of))
    with closing(Transport()) as transport:
        try:
            return OfferedModels(models=list_models(transport, with_keys))
        except LorewrightError as error:
            return OfferedModels(models=[], problem=error.problem)
