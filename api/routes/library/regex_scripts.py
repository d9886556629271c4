from pydantic import BaseModel, Field

from api.collection_routes import add_collection_routes
from api.gate import CurrentWorkspace
from api.wire import new_router
from lorewright import limits
from lorewright.chats import chats
from lorewright.library.regex_scripts import REGEX_SCRIPTS, RegexScript
from lorewright.text.strings import Name

router = new_router("regex scripts")


class ScriptTest(BaseModel, extra="forbid"):
    script: RegexScript
    text: str = Field(max_length=limits.MESSAGE_BYTES)
    chat: Name | None = Field(None, description="Whose names fill the macros.")


class ScriptTestResult(BaseModel):
    text: str


@router.post("/regex-scripts/try")
def try_regex_script(workspace: CurrentWorkspace, trial: ScriptTest) -> ScriptTestResult:
    """Run a script on a text and return the result. Nothing is stored."""
    if trial.chat is None:
        return ScriptTestResult(text=trial.script.apply(trial.text))
    with workspace.read() as tx:
        names = chats.get(tx, trial.chat).names
    return ScriptTestResult(text=trial.script.apply(trial.text, names))


add_collection_routes(router, "/regex-scripts", REGEX_SCRIPTS, check=RegexScript.check)
