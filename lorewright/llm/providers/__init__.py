"""One module for each provider, behind one interface. The other modules here are shared by them."""

from contextlib import closing
from dataclasses import replace
from typing import Protocol

from lorewright.llm import redaction
from lorewright.llm.exchange import Model, ModelRequest, Reply, Target
from lorewright.llm.failures import ModelFailure
from lorewright.llm.profile import Profile
from lorewright.llm.providers import anthropic, gemini, koboldcpp, ollama, openai, openrouter, sillytavern
from lorewright.llm.providers.tab import TabProvider
from lorewright.llm.transport import Transport

_ASKING_SECONDS = 20


class Provider(Protocol):
    async def ask(self, transport: Transport, profile: Profile, question: ModelRequest, rejected: set[str]) -> Reply:
        """Call the model. `rejected` names the request fields that it is known to refuse; add any new ones."""

    async def models(self, transport: Transport, profile: Profile) -> list[Model]:
        """The models that the server offers. Asking costs nothing."""

    async def context_size(self, transport: Transport, profile: Profile) -> int | None:
        """The most tokens for a prompt and its reply together, if the server reports it. Asking costs nothing."""

    async def target(self, transport: Transport, profile: Profile) -> Target:
        """What the profile's calls reach at present. Asking costs nothing."""

    async def reach(self, transport: Transport, profile: Profile) -> None:
        """Raise `ModelFailure` if nothing answers at the profile's address. It costs nothing."""


PROVIDERS: dict[str, Provider] = {
    "openai": openai,
    "openrouter": openrouter,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
    "koboldcpp": koboldcpp,
    "sillytavern": sillytavern,
    "tab": TabProvider(),  # it reaches no tab; the engine makes one for each workspace that does
}


def list_models(transport: Transport, profile: Profile, provider: Provider | None = None) -> list[Model]:
    asking = (provider or PROVIDERS[profile.provider]).models(transport, profile)
    offered = transport.start(asking, _ASKING_SECONDS).result()
    named = {redaction.from_reply(model.id, profile.secret_values): model for model in offered if model.id}
    return [replace(named[name], id=name) for name in sorted(named)]


def check_reachable(profile: Profile) -> None:
    with closing(Transport()) as transport:
        try:
            transport.start(PROVIDERS[profile.provider].reach(transport, profile), _ASKING_SECONDS).result()
        except ModelFailure as failure:
            if (
                failure.problem.code == "model_unreachable"
            ):  # a slow answer or an error still proves that the server is reachable
                raise
