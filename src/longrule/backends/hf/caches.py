"""A cache for each prompt that grows in place, and attention over several of them. Needs torch."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface, DynamicCache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from longrule.backends.hf.checkpoint import text_config
from longrule.backends.hf.generate import cache_argument

_ROOM = 256
_ATTENTION = "longrule_rows"


class _RoomyLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """DynamicLayer copies itself at every token, and StaticLayer needs a mask, which flash kernels refuse."""

    _stores: tuple[Any, ...] = ()
    _views: tuple[Any, Any] = (None, None)

    def update(self, key_states: Any, value_states: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if self.keys is not self._views[0] or self.values is not self._views[1]:
            raise NotImplementedError("A hook has replaced the cached keys or values, as compression does.")
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        if not self._stores or end > self._stores[0].shape[2]:
            self._stores = (_grown(self.keys, key_states, end), _grown(self.values, value_states, end))
            self.device, self.is_initialized = key_states.device, True
        self.keys, self.values = (store.narrow(2, 0, end) for store in self._stores)
        self._views = self.keys, self.values
        self.keys[:, :, start:], self.values[:, :, start:] = key_states, value_states
        return self.keys, self.values


def _grown(old: Any, new: Any, length: int) -> Any:
    store = new.new_empty((*new.shape[:2], length + _ROOM, new.shape[3]))
    if old is not None:
        store[:, :, : old.shape[2]] = old
    return store


def roomy_cache(model: Any) -> Any:
    cache = DynamicCache(config=model.config)
    cache.layers = [_RoomyLayer() for _ in cache.layers]  # type: ignore[no-untyped-call]
    return cache


class _Rows:
    """Stands in for the cache of a batch, and hands attention a list where it expects a tensor.

    The rows have no common length. A model that asks for one, or that works on the cached keys itself,
    raises here instead of computing something else.
    """

    def __init__(self, caches: list[Any]) -> None:
        self._caches = caches

    def update(self, keys: Any, values: Any, layer: int, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        rows = zip(self._caches, keys.split(1), values.split(1), strict=True)
        pairs = [cache.layers[layer].update(key, value) for cache, key, value in rows]
        return [key for key, _ in pairs], [value for _, value in pairs]


@contextmanager
def side_by_side(model: Any, caches: list[Any]) -> Iterator[dict[str, Any]]:
    """The model's arguments for one more token in each row. No row is padded, masked or moved."""
    arguments = cache_argument(model, _Rows(caches))
    if "cache_position" in inspect.signature(type(model).forward).parameters:
        # Older models ask the cache for its length unless given this. One that computes with it must raise.
        arguments["cache_position"] = object()
    config = text_config(model.config)
    own, config._attn_implementation = config._attn_implementation, _ATTENTION
    try:
        yield arguments
    finally:
        config._attn_implementation = own


def _attend(module: Any, query: Any, keys: Any, values: Any, attention_mask: Any, **kwargs: Any) -> Any:
    if attention_mask is not None or kwargs.get("position_bias") is not None or not isinstance(keys, list):
        raise NotImplementedError("This attention needs more than each row's keys and values.")
    rows = zip(query.split(1), keys, values, strict=True)
    return torch.cat([_attend_one(module, *row, **kwargs) for row in rows]), None


def _attend_one(module: Any, query: Any, key: Any, value: Any, **kwargs: Any) -> Any:
    if not query.is_cpu:
        return sdpa_attention_forward(module, query, key, value, None, **kwargs)[0]
    # The heads of a group go as the queries of one head, or the CPU kernel reads their keys once for each.
    grouped = query.reshape(1, key.shape[1], -1, query.shape[3])
    output = torch.nn.functional.scaled_dot_product_attention(
        grouped, key, value, scale=kwargs.get("scaling")
    )
    return output.reshape(1, 1, query.shape[1], -1)


AttentionInterface.register(_ATTENTION, _attend)
