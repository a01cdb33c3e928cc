"""Finds a model, pins it to one commit, and reads its settings. No weights are touched."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, RemoteEntryNotFoundError

from longrule.backends.hf.fingerprint import fingerprint
from longrule.core.errors import UsageError
from longrule.core.options import HubOptions


@dataclass(frozen=True)
class Checkpoint:
    source: str
    """A name on the hub, or a folder."""
    commit: str | None
    """None for a folder."""
    trust_remote_code: bool

    @property
    def arguments(self) -> dict[str, Any]:
        """For every `from_pretrained`. An explicit False is what keeps transformers from prompting."""
        return {"revision": self.commit, "trust_remote_code": self.trust_remote_code}

    def identity(self) -> dict[str, str]:
        if self.commit:
            return {"revision": self.commit}
        return {"fingerprint": fingerprint(Path(self.source), with_code=self.trust_remote_code)}

    def config(self) -> Any:
        from transformers import AutoConfig

        config = AutoConfig.from_pretrained(self.source, **self.arguments)
        if fault := _unsuitable(config):
            raise UsageError(
                f"{self.source} ({config.model_type}) {fault}. "
                "The hf: back end runs decoder-only language models."
            )
        return config

    def end_ids(self, config: Any) -> set[int]:
        """The end-of-sequence ids: the only part of the checkpoint's generation config that is used."""
        for ids in (
            self._generation_config().get("eos_token_id"),
            getattr(config, "eos_token_id", None),
            getattr(text_config(config), "eos_token_id", None),
        ):
            if ids is not None:
                return {ids} if isinstance(ids, int) else set(ids)
        return set()

    def _generation_config(self) -> dict[str, Any]:
        path = Path(self.source, "generation_config.json")
        try:
            if self.commit:
                path = Path(hf_hub_download(self.source, path.name, revision=self.commit))
            return dict(json.loads(path.read_bytes()))
        except (EntryNotFoundError, FileNotFoundError):
            return {}


def locate(name: str, options: HubOptions) -> Checkpoint:
    path = Path(name).expanduser()
    no_config = UsageError(
        f"{name} has no config.json. The hf: back end needs a whole model in the transformers format, "
        "not a GGUF file or a bare adapter."
    )
    if path.is_dir():
        if not (path / "config.json").is_file():
            raise no_config
        return Checkpoint(str(path), None, options.trust_remote_code)
    if path.exists():
        raise UsageError(f"{name} is a file. Name the folder that holds config.json and the weights.")
    if path.is_absolute() or name.startswith("."):
        raise UsageError(f"There is no folder {name}.")
    try:
        config = hf_hub_download(name, "config.json", revision=options.revision)
    except RemoteEntryNotFoundError:
        raise no_config from None
    # The cache files it under snapshots/COMMIT, which also tells the commit when offline.
    return Checkpoint(name, Path(config).parent.name, options.trust_remote_code)


def text_config(config: Any) -> Any:
    """The language model's part of a multimodal config; any other config itself."""
    return config.get_text_config(decoder=True)


def auto_class(config: Any) -> str | None:
    """The name of the transformers class that loads this model for generation."""
    from transformers.models.auto import modeling_auto as auto

    remote = getattr(config, "auto_map", None) or {}
    for name, native in (
        ("AutoModelForCausalLM", auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
        ("AutoModelForImageTextToText", auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES),
    ):
        if name in remote or config.model_type in native:
            return name
    return None


def _unsuitable(config: Any) -> str | None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    if config.is_encoder_decoder:
        return "is an encoder-decoder model"
    # transformers would load BERT as a causal model, and it would write nonsense.
    if config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False):
        return "is an encoder"
    if auto_class(config) is None:
        return "does not generate text"
    heads = ("Classification", "ForQuestionAnswering", "RewardModel")
    if any(name.endswith(heads) for name in config.architectures or ()):
        return f"was trained as {config.architectures[0]}, not to generate text"
    return None
