"""From SillyTavern's saved settings to the fields of a request. Its server adds nothing but the key."""

from contextlib import suppress
from dataclasses import dataclass

from lorewright import jsontext
from lorewright.errors import LorewrightError
from lorewright.jsontext import JsonObject, object_at, objects_in
from lorewright.llm.profile import Profile
from lorewright.llm.providers.sillytavern import thinking
from lorewright.text.strings import well_formed

SAMPLERS = {
    "top_p": 1,
    "top_k": 0,
    "top_a": 0,
    "min_p": 0,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty": 1,
}
"""The samplers other than temperature, each with its neutral value."""

_SOURCE_BY_ALIAS = {"google": "makersuite", "oai": "openai"}
_TAKES_A_PROXY = {"claude", "openai", "mistralai", "makersuite", "vertexai", "deepseek", "xai", "zai", "moonshot"}
_ADDRESS_FIELD = {
    "custom": "custom_url",
    "vertexai": "vertexai_region",
    **{source: f"{source}_endpoint" for source in ("zai", "siliconflow", "minimax", "pollinations")},
}
_OPTIONS = {
    "custom": ("custom_include_body", "custom_exclude_body", "custom_include_headers"),
    "vertexai": ("vertexai_auth_mode", "vertexai_express_project_id"),
    "azure_openai": ("azure_base_url", "azure_deployment_name", "azure_api_version"),
    "workers_ai": ("workers_ai_account_id",),
    "nanogpt": ("nanogpt_provider", "nanogpt_payg_override"),
    "openrouter": ("openrouter_providers", "openrouter_quantizations", "openrouter_allow_fallbacks"),
}
_FIELD_BY_SETTING = {
    "openrouter_providers": "provider",
    "openrouter_quantizations": "quantizations",
    "openrouter_allow_fallbacks": "allow_fallbacks",
}
_CHOSEN_ON_THE_WEBSITE = "OR_Website"
"""What SillyTavern stores as the model when OpenRouter's own settings are to choose it."""

_CHOOSE_ANOTHER = "Choose another connection for this profile, then retry."


@dataclass(frozen=True)
class Route:
    source: str
    model: str
    fields: JsonObject
    """The request fields that select the provider and the model."""
    sampling: JsonObject
    """The sampling fields, which are dropped if the model refuses them."""

    @property
    def secret(self) -> str:
        return well_formed(self.fields.get("proxy_password"))


def route_for(profile: Profile, saved: JsonObject) -> Route:
    """Build the route from SillyTavern's `saved` settings. If something named there is gone, the job is blocked."""
    settings = _parsed(saved.get("settings"))
    if profile.connection_profile:
        connection = _connection(settings, profile.connection_profile)
        preset_name = profile.preset or connection.get("preset")
        choices = _choices_of(connection, settings, saved)
    else:
        preset_name, choices = profile.preset, _current_choices(settings)
    source = well_formed(choices.get("chat_completion_source"))
    model = profile.model or well_formed(choices.get(_model_setting(source)))
    if not source or (source == "custom" and not choices.get("custom_url")):
        raise _unfinished("API or address")
    if not model and source != "custom":  # a local server with one model loaded needs no name for it
        raise _unfinished("model")
    current = {"temperature": choices.get("temp_openai"), "reasoning_effort": choices.get("reasoning_effort")}
    preset = _preset(saved, preset_name) if preset_name else current
    shows_thoughts = bool((object_at(settings, "oai_settings") | preset).get("show_thoughts", True))
    effort = thinking.effort_for(source, model, preset.get("reasoning_effort"), shows_thoughts)
    return Route(
        source,
        "" if model == _CHOSEN_ON_THE_WEBSITE else model,
        _fields(source, choices) | thinking.fields_for(source, shows_thoughts),
        _sampling(preset) | ({"reasoning_effort": effort} if effort else {}),
    )


def _current_choices(settings: JsonObject) -> JsonObject:
    if settings.get("main_api") != "openai":
        raise LorewrightError(
            "not_chat_completion",
            "SillyTavern's current connection is not a Chat Completion one.",
            "Switch it back, or use a profile for a named connection or for the same server, then retry.",
        )
    return object_at(settings, "oai_settings")


def _connection(settings: JsonObject, wanted: str) -> JsonObject:
    saved = objects_in(object_at(settings, "extension_settings", "connectionManager").get("profiles"))
    found = next((one for key in ("id", "name") for one in saved if one.get(key) == wanted), None)
    if found is None:
        message = f"SillyTavern no longer has the connection profile {wanted!r}."
        raise LorewrightError("connection_missing", message, _CHOOSE_ANOTHER)
    if found.get("mode") != "cc":
        message = f"SillyTavern's connection profile {found.get('name')!r} is not a Chat Completion one."
        raise LorewrightError("not_chat_completion", message, _CHOOSE_ANOTHER)
    return found


def _choices_of(connection: JsonObject, settings: JsonObject, saved: JsonObject) -> JsonObject:
    """A named connection, in the shape of the current settings."""
    api = well_formed(connection.get("api"))
    source = _SOURCE_BY_ALIAS.get(api, api)
    # The current custom headers may hold a key for another server, so those come from its own preset or not at all.
    inherited = {} if source == "custom" else object_at(settings, "oai_settings")
    options = inherited | _presets(saved).get(well_formed(connection.get("preset")), {})
    proxy = _proxy(settings, connection.get("proxy")) if source in _TAKES_A_PROXY else {}
    choices = {setting: options.get(setting) for setting in _OPTIONS.get(source, ())}
    if address := _ADDRESS_FIELD.get(source):
        choices[address] = connection.get("api-url")
    return choices | {
        "chat_completion_source": source,
        _model_setting(source): connection.get("model"),
        "secret_id": connection.get("secret-id"),
        "custom_prompt_post_processing": connection.get("prompt-post-processing"),
        "reverse_proxy": proxy.get("url"),
        "proxy_password": proxy.get("password"),
    }


def _proxy(settings: JsonObject, name: object) -> JsonObject:
    if not name or name == "None":
        return {}
    if found := next((proxy for proxy in objects_in(settings.get("proxies")) if proxy.get("name") == name), None):
        return found
    hint = "Save the proxy again in SillyTavern, or update the connection profile, then retry."
    raise LorewrightError("connection_missing", f"SillyTavern no longer has the proxy {name!r}.", hint)


def _preset(saved: JsonObject, name: object) -> JsonObject:
    if (found := _presets(saved).get(well_formed(name))) is None:
        hint = "Save it again in SillyTavern, or choose another preset for this profile, then retry."
        raise LorewrightError("preset_missing", f"SillyTavern has no Chat Completion preset {name!r}.", hint)
    return found


def _presets(saved: JsonObject) -> dict[str, JsonObject]:
    names, files = saved.get("openai_setting_names"), saved.get("openai_settings")
    if not (isinstance(names, list) and isinstance(files, list)):
        return {}
    return {well_formed(name): _parsed(file) for name, file in zip(names, files, strict=False)}


def _fields(source: str, choices: JsonObject) -> JsonObject:
    settings = ["secret_id", "custom_prompt_post_processing", *_OPTIONS.get(source, ())]
    if source in _ADDRESS_FIELD:
        settings.append(_ADDRESS_FIELD[source])
    if source in _TAKES_A_PROXY and choices.get("reverse_proxy"):
        settings += ["reverse_proxy", "proxy_password"]
    fields = {_FIELD_BY_SETTING.get(name, name): choices[name] for name in settings if choices.get(name) is not None}
    # OpenRouter would otherwise silently drop the middle of a long scene.
    return fields | {"chat_completion_source": source, "middleout": "off"}


def _sampling(preset: JsonObject) -> JsonObject:
    return {
        name: value
        for name in ("temperature", *SAMPLERS)
        if isinstance(value := preset.get(name), int | float) and value != SAMPLERS.get(name)
    }


def _model_setting(source: str) -> str:
    return "google_model" if source == "makersuite" else f"{source}_model"


def _unfinished(what: str) -> LorewrightError:
    hint = "Finish it under API Connections in SillyTavern, then retry."
    return LorewrightError("connection_unfinished", f"The SillyTavern connection names no {what}.", hint)


def _parsed(text: object) -> JsonObject:
    with suppress(ValueError):
        return object_at(jsontext.loads(well_formed(text)))
    return {}
