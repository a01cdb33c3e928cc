"""What a chat server that is not OpenAI tells of its model."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from longrule.backends.apis.base import Setup
from longrule.backends.http import HttpClient
from longrule.core.errors import LongruleError
from longrule.core.shapes import at, count_at, known, objects_at, text_at

_WINDOWS = ("max_model_len", "context_length", "context_window", "max_context_length")
_ANY_NAME = ("llamacpp", "sglang")
"""These answer with their one model, whichever is asked for."""
_MLX_FIELDS = {"id", "object", "created"}
_MLX_ADAPTER = (
    "This looks like mlx-lm, which applies its --adapter-path only to openai:default_model. "
    "Under any other name the base model answers."
)


def survey(client: HttpClient, name: str) -> Setup:
    """Its `fields` turn off a penalty that the server may apply by itself, and which would hit the needle."""
    listed = _listed(client)
    entry = next((entry for entry in listed if entry.get("id") == name), {})
    if not entry and len(listed) == 1 and listed[0].get("owned_by") in _ANY_NAME:
        entry = listed[0]
    owner = entry.get("owned_by")
    window = next(filter(None, (count_at(entry, key) for key in _WINDOWS)), None)
    setup = Setup(
        {"repetition_penalty": 1} if owner in ("vllm", "sglang") else {},
        window,
        known(root=text_at(entry, "root"), parameters=count_at(entry, "meta", "n_params")),
        claimed=count_at(entry, "meta", "n_ctx_train"),
    )
    if owner == "library":
        warning = "This looks like Ollama, whose /v1 route cuts long prompts without an error. Use ollama:."
        setup = replace(setup, warnings=(warning,))
    elif owner == "organization_owner":
        return _lm_studio(client, name)
    elif listed and all(each.keys() == _MLX_FIELDS for each in listed):
        setup = replace(setup, warnings=() if name == "default_model" else (_MLX_ADAPTER,))
    elif owner == "llamacpp" or (window is None and client.url.path.endswith("/v1")):
        setup = _llama_cpp(client, setup, sure=owner == "llamacpp")
    return replace(setup, build=setup.build | known(window=setup.window))


def _listed(client: HttpClient) -> list[dict[str, Any]]:
    """An address that lacks /v1 gets it, if that is where the server lists its models."""
    listing, path = client.get("models", optional=True), client.url.path.rstrip("/")
    if not listing and not path.endswith("/v1"):
        with suppress(LongruleError):  # a gateway may answer anything for a route that it lacks
            if "data" in (listing := client.get("v1/models", optional=True)):
                client.url = client.url.copy_with(path=f"{path}/v1")
    return objects_at(listing, "data")


def _llama_cpp(client: HttpClient, setup: Setup, *, sure: bool) -> Setup:
    try:
        props = client.get("../props", optional=True)
    except LongruleError:
        if sure:
            raise
        return setup  # a gateway may answer anything for a route that it lacks
    window = count_at(props, "default_generation_settings", "n_ctx")
    if window is None and not sure:
        return setup
    file = text_at(props, "model_path").replace("\\", "/").rpartition("/")[2]
    build, slots = setup.build | known(file=file), count_at(props, "total_slots")
    return Setup({"repeat_penalty": 1}, window, build, slots=slots, claimed=setup.claimed)


def _lm_studio(client: HttpClient, name: str) -> Setup:
    warning = "LM Studio can cut the middle out of a long prompt. Set its overflow policy to Stop at Limit."
    setup = Setup({"repeat_penalty": 1}, warnings=(warning,))
    for model in objects_at(client.get("../api/v1/models", optional=True), "models"):
        build, claimed = (
            known(quantization=at(model, "quantization", "name")),
            count_at(model, "max_context_length"),
        )
        for instance in objects_at(model, "loaded_instances"):
            if instance.get("id") == name:
                window = count_at(instance, "config", "context_length")
                return replace(setup, window=window, build=build | known(window=window), claimed=claimed)
        if model.get("key") == name:
            unloaded = (
                f"LM Studio has not loaded {name}, and may load it with a short context. "
                f"First run `lms load {name} --context-length {claimed or 'TOKENS'}`."
            )
            setup = replace(setup, window=claimed, build=build, warnings=(warning, unloaded))
    return setup
