from api.gate import Workspace
from api.wire import PathName, new_router
from lorewright.llm.trial import Trial, try_profile
from lorewright.store import profiles

router = new_router("profiles")


@router.post("/profiles/{name}/test")
def test_profile(workspace: Workspace, name: PathName) -> Trial:
    """Ask the model once for a memory of a three-line scene. A failure of the model is an answer, not an error."""
    with workspace.read() as tx:
        profile, rejected = profiles.get(tx, name), profiles.rejected_fields(tx, name)
    trial = try_profile(profile, rejected)
    with workspace.write() as tx:
        if profiles.find(tx, name) == profile:  # if it was edited meanwhile, it may name another model
            profiles.remember_rejected(tx, name, rejected)
    return trial
