"""The attention implementation "griffin". Its masks mean what those of "sdpa" do, so any call can
be left to that.
"""

import functools

import torch
import transformers
from torch import Tensor
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import causal_mask_function, sdpa_mask

from .. import nn
from .._types import Passed
from .checks import Module, serves

_NAME = "griffin"
_LARGEST_HEAD = 256


def install(config: transformers.PreTrainedConfig) -> str | None:
    """Returns the obstacle, if there is one."""
    if config._attn_implementation not in ("sdpa", _NAME):  # "eager" also returns its weights.
        return f"its implementation is {config._attn_implementation!r}, and not 'sdpa'"
    config._attn_implementation = _NAME
    return None


def _attend(
    module: Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **kwargs: Passed,
) -> tuple[Tensor, None]:
    batch, heads, queries, size = query.shape
    mask = attention_mask
    causal = False
    if mask is None and queries > 1:
        causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    if (
        dropout
        or (mask is not None and query.is_cuda and queries > 1)  # Its kernel for that is faster.
        or (causal and key.shape[2] < queries)  # Its mask aligns at the first key.
        or max(size, value.shape[3]) > _LARGEST_HEAD
        or kwargs.get("position_bias") is not None
        or kwargs.get("output_attentions")  # It has a warning for that.
        or not serves(query, key, value, None if mask is None or mask.dtype == torch.bool else mask)
    ):
        return sdpa_attention_forward(  # type: ignore[no-any-return]
            module, query, key, value, mask, dropout, scaling, is_causal, **kwargs
        )
    if causal and key.shape[2] > queries:  # The rest of a static cache is still empty.
        key, value = key[:, :, :queries], value[:, :, :queries]
    result = query.new_empty(batch, queries, heads, value.shape[3])
    nn.attention(query, key, value, causal, scale=scaling, mask=mask, out=result.transpose(1, 2))
    return result, None


def _mask(**arguments: Passed) -> Tensor | None:
    """Under torch.compile "sdpa" spells out even a plain causal mask, for a slower kernel."""
    offsets = arguments.get("q_offset", 0), arguments.get("kv_offset", 0)
    if (
        arguments.get("mask_function") is causal_mask_function
        and arguments.get("allow_is_causal_skip")
        and arguments.get("attention_mask") is None
        and all(isinstance(offset, int) and offset == 0 for offset in offsets)
        and arguments.get("q_length") == arguments["kv_length"]
    ):
        return None
    return sdpa_mask(**arguments)


def _leave_paged_batches_to_sdpa() -> None:
    """`generate_batch` prefixes the implementation's name, and makes masks only for its own."""
    resolve = transformers.PreTrainedModel.get_correct_attn_implementation

    @functools.wraps(resolve)
    def resolve_ours(
        model: Module, requested_attention: str | None, *args: Passed, **kwargs: Passed
    ) -> Passed:
        name = "paged|sdpa" if requested_attention == f"paged|{_NAME}" else requested_attention
        return resolve(model, name, *args, **kwargs)

    transformers.PreTrainedModel.get_correct_attn_implementation = resolve_ours


transformers.AttentionInterface.register(_NAME, _attend)
transformers.AttentionMaskInterface.register(_NAME, _mask)
_leave_paged_batches_to_sdpa()
