"""Tiny random models of transformers' own making. A test that needs one is skipped without it."""

import copy

import pytest


def random_peer(config, auto_class):
    """Its weights are multiples of 1/256 below one, which all three types hold exactly."""
    transformers = pytest.importorskip("transformers")
    import torch

    torch.manual_seed(1)
    described = transformers.AutoConfig.for_model(**copy.deepcopy(config))
    peer = getattr(transformers, auto_class).from_config(described).eval().requires_grad_(False)
    for name, values in peer.named_parameters():
        is_scale = (
            values.ndim == 1 and name.endswith("weight") and "gemma" not in config["model_type"]
        )
        values.copy_(torch.randint(*((160, 256) if is_scale else (-48, 49)), values.shape) / 256)
    return peer


def write_peer(folder, config, auto_class):
    peer = random_peer(config, auto_class)
    peer.save_pretrained(folder)
    return peer


def peer_logits(peer, tokens):
    import torch

    return peer(torch.tensor([tokens])).logits[0].numpy()
