"""Tiny random checkpoints that transformers itself makes, held to its results."""

import json

import numpy as np
import pytest
from tiny_models import FULL, LLAMA, SLIDING, TOLERANCES, random_tokens
from tiny_peers import peer_logits, write_peer

import griffin

BASE = LLAMA | {"pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
GEMMA = BASE | {"model_type": "gemma3_text", "head_dim": 32, "num_hidden_layers": 3}
PHI = BASE | {"model_type": "phi3"}
SMOL = BASE | {"model_type": "smollm3", "num_hidden_layers": 4}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 48}
LONGROPE = {"type": "longrope", "short_factor": [1, 1.1, 1.3, 1.5, 2, 3], "long_factor": [9] * 6}
# Each config is in the spelling of transformers 4, and comes with the positions that it can take.
FAMILIES = {
    "qwen3": (BASE | {"model_type": "qwen3", "head_dim": 32}, 96),
    "qwen3, biased and sliding": (
        BASE
        | {"model_type": "qwen3", "attention_bias": True, "tie_word_embeddings": True}
        | {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
        96,
    ),
    "gemma3": (GEMMA | {"sliding_window": 7, "sliding_window_pattern": 2}, 96),
    "gemma3, scaled": (
        GEMMA
        | {"sliding_window": 20, "layer_types": [FULL, SLIDING, FULL], "rms_norm_eps": 0.01}
        | {"rope_theta": 900.0, "rope_local_base_freq": 50.0, "query_pre_attn_scalar": 24}
        | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}, "attention_bias": True},
        96,
    ),
    "phi3": (PHI | {"sliding_window": 11}, 96),
    "phi3, longrope": (
        PHI
        | {"partial_rotary_factor": 0.75, "rope_scaling": LONGROPE}
        | {"original_max_position_embeddings": 60, "max_position_embeddings": 480},
        60,
    ),
    "smollm3": (SMOL, 96),
    "smollm3, sliding": (
        SMOL | {"no_rope_layers": [0, 1, 0, 1], "use_sliding_window": True, "sliding_window": 6},
        96,
    ),
    "yarn": (BASE | {"model_type": "qwen2", "rope_scaling": YARN}, 192),
    "yarn, every option": (
        BASE
        | {"rope_theta": 100.0}
        | {
            "rope_scaling": YARN
            | {"beta_fast": 4.0, "beta_slow": 0.5, "truncate": False}
            | {"mscale": 2.0, "mscale_all_dim": 0.5}
        },
        192,
    ),
    "yarn, with its own factor": (BASE | {"rope_scaling": YARN | {"attention_factor": 0.8}}, 192),
}


@pytest.mark.parametrize(("config", "context"), FAMILIES.values(), ids=FAMILIES)
def test_a_family_agrees_with_transformers(tmp_path, device, config, context):
    peer = write_peer(tmp_path, config, "AutoModelForCausalLM")
    tokens = random_tokens(context)
    expected = peer_logits(peer, tokens)
    assert expected.std() > 0.5
    for dtype, tolerance in TOLERANCES.items():
        model = griffin.load(tmp_path, device=device, dtype=dtype)
        np.testing.assert_allclose(model.logits(tokens), expected, rtol=0, atol=tolerance)
        added = model.generate(tokens[:20], 30)
        rows = peer_logits(peer, tokens[:20] + added)[19:-1]
        assert (rows.max(1) - rows[range(30), added]).max() <= 2 * tolerance

    (tmp_path / "config.json").write_text(json.dumps(config))
    model = griffin.load(tmp_path, device=device)
    assert model.max_context == context
    np.testing.assert_allclose(model.logits(tokens), expected, rtol=0, atol=TOLERANCES["float32"])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (GEMMA | {"final_logit_softcapping": 30.0}, "final_logit_softcapping is 30"),
        (GEMMA | {"use_bidirectional_attention": True}, "use_bidirectional_attention is true"),
        (GEMMA | {"hidden_activation": "gelu"}, "hidden_activation is 'gelu'"),
        (GEMMA | {"rope_parameters": {"rope_theta": 5}}, "rope_parameters.rope_theta is 5"),
        (PHI | {"rope_scaling": LONGROPE}, "short_factor is a list, but must have 8 entries"),
        (PHI | {"rope_scaling": {"type": "linear"}}, "only default and longrope"),
        (SMOL | {"no_rope_layers": [1]}, "must have an entry for each of the 4 layers"),
        (BASE | {"rope_scaling": YARN | {"beta_fast": -1}}, "beta_fast is -1"),
    ],
)
def test_an_option_that_is_wrong_or_not_implemented(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(griffin.Error, match=message):
        griffin.load(tmp_path)
