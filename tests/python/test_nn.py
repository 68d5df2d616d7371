"""Every operator and option against float64, for every kind of array and type."""

import inspect
from dataclasses import dataclass
from types import SimpleNamespace

import nn_reference
import numpy as np
import pytest
from kinds import load_kind

import griffin
from griffin import nn

# Results here are near 1, and go through up to three roundings to the type.
TOLERANCE = {"float32": 1e-5, "float16": 3 * 2.0**-10, "bfloat16": 3 * 2.0**-7}


@dataclass(frozen=True)
class Random:
    """Stands for an operand of the type under test."""

    shape: tuple[int, ...]
    scale: float = 1

    def draw(self, random, dtype):
        return (random.standard_normal(self.shape) * self.scale).astype(dtype)


X, ROW, WIDE_ROW = Random((2, 5, 24)), Random((24,)), Random((40,))
UP, DOWN = Random((40, 24), 0.2), Random((24, 40), 0.15)
Q, KV = Random((2, 4, 5, 16)), Random((2, 2, 7, 16))
IDS = np.array([[3, 0, 39, 7, 7], [1, 2, 30, 5, 11]], np.int32)
FREQUENCIES = (1e4 ** -(np.arange(8) / 8)).astype(np.float32)
TOKENS, STARTS, CACHE = Random((5, 4, 16)), np.array([0, 4, 5], np.int32), Random((4, 3, 2, 16))
LENGTHS, TABLE = np.array([6, 2], np.int32), np.array([[3, 1], [0, -1]], np.int32)

CASES = [
    ("relu", [X], {}),
    ("silu", [X], {}),
    ("gelu", [X], {}),
    ("gelu", [X, "tanh"], {}),
    ("add", [X, X], {}),
    ("add", [ROW, X], {}),
    ("add", [Random((3, 1, 1, 1)), X], {}),
    ("add_bias", [X, ROW], {}),
    ("silu_mul", [X, X], {}),
    ("gelu_tanh_mul", [X, X], {}),
    ("embedding", [IDS, UP], {}),
    ("rope", [Q, IDS, FREQUENCIES], {}),
    ("rope", [Q, IDS, FREQUENCIES], {"interleaved": True}),
    ("rope", [Q, IDS, FREQUENCIES[:3]], {"scale": 1.2}),
    ("variance", [ROW], {}),
    ("variance", [ROW, 5], {}),
    ("layer_norm", [X], {}),
    ("layer_norm", [X, ROW, ROW, 0.5], {"residual": X}),
    ("rms_norm", [X], {}),
    ("rms_norm", [X, ROW, 0.5], {"residual": X}),
    ("softmax", [X], {}),
    ("matmul", [X, DOWN], {}),
    ("matmul", [X, Random((3, 1, 24, 8), 0.2)], {}),
    ("matmul", [ROW, Random((2, 24, 7), 0.2)], {}),
    ("matmul", [ROW, Random((24,), 0.2)], {}),
    ("linear", [X, UP], {}),
    ("linear", [ROW, UP, WIDE_ROW], {"activation": "silu", "residual": WIDE_ROW}),
    ("linear", [X, UP, WIDE_ROW], {"activation": "gelu"}),
    ("linear", [X, UP, WIDE_ROW], {"activation": "gelu_tanh"}),
    ("linear", [X, UP, WIDE_ROW], {"activation": "relu"}),
    ("ffn", [X, UP, WIDE_ROW, DOWN, ROW], {"activation": "relu"}),
    ("ffn", [X, UP, WIDE_ROW, DOWN, ROW], {}),
    ("ffn", [X, UP, None, DOWN, None], {"approximate": "tanh", "residual": X}),
    ("swiglu_mlp", [X, UP, UP, DOWN], {}),
    ("attention", [Q, KV, KV], {}),
    ("attention", [Q, KV, KV, True], {"key_lengths": np.array([7, 5], np.int32)}),
    ("attention", [Q, KV, KV], {"scale": 0.1, "mask": Random((5, 7))}),
    ("attention", [Q, KV, KV], {"mask": np.arange(7) % 3 != 1}),
    ("attention", [Q, KV, KV, True], {"window": 3}),
    ("attention", [Q, KV, Random((2, 2, 7, 24))], {"window": 2, "softcap": 1.5}),
    ("paged_attention", [TOKENS, CACHE, CACHE, STARTS, LENGTHS, TABLE, True], {"window": 3}),
    ("ragged_attention", [TOKENS, TOKENS, TOKENS, STARTS], {"scale": 0.1, "softcap": 1.5}),
]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])


def widened(array):
    return array if array.dtype.kind in "ib" else array.astype(float)


def prepare(case, kind, dtype):
    """The operator, its arguments in `kind`, and the expected result."""
    name, arguments, options = case
    random = np.random.default_rng(1)
    values = [*arguments, *options.values()]
    values = [v.draw(random, dtype) if isinstance(v, Random) else v for v in values]

    def converted(convert):
        done = [convert(v) if isinstance(v, np.ndarray) else v for v in values]
        return done[: len(arguments)], dict(zip(options, done[len(arguments) :], strict=True))

    positional, named = converted(widened)
    expected = getattr(nn_reference, name)(*positional, **named)
    return getattr(nn, name), *converted(kind.put), np.asarray(expected)


def check(kind, result, expected, dtype):
    assert kind.holds(result)
    actual = kind.get(result)
    assert (actual.dtype.name, actual.shape) == (dtype, expected.shape)
    tolerance = TOLERANCE[dtype]
    np.testing.assert_allclose(actual.astype(float), expected, rtol=tolerance, atol=tolerance)


@every_case
@pytest.mark.parametrize("dtype", TOLERANCE)
def test_matches_float64(kind, case, dtype):
    operator, arguments, options, expected = prepare(case, kind, dtype)
    check(kind, operator(*arguments, **options), expected, dtype)


@every_case
def test_fills_out(kind, case):
    operator, arguments, options, expected = prepare(case, kind, "float32")
    out = kind.put(np.full(expected.shape, np.nan, np.float32))
    if kind.mutable:
        assert operator(*arguments, **options, out=out) is out
        check(kind, out, expected, "float32")
    else:
        with pytest.raises(griffin.Error, match="out cannot be used: JAX's arrays are immutable"):
            operator(*arguments, **options, out=out)


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if any(argument is UP for argument in case[1])],
    ids=lambda case: case[0],
)
def test_packed_weights_outlive_their_arrays(kind, case):
    operator, arguments, options, expected = prepare(case, kind, "bfloat16")
    arguments = [
        nn.PackedWeight(value) if spec is UP or spec is DOWN else value
        for spec, value in zip(case[1], arguments, strict=True)
    ]
    check(kind, operator(*arguments, **options), expected, "bfloat16")


def test_packed_weight_describes_itself(kind):
    packed = nn.PackedWeight(kind.put(np.ones((40, 24), np.float16)))
    assert (packed.shape, packed.dtype) == ((40, 24), "float16")
    assert packed.device == ("cuda:0" if kind.on_gpu else "cpu")
    assert packed.nbytes >= 40 * 24 * 2


def test_every_operator_has_a_case():
    functions = {name for name in nn.__all__ if inspect.isfunction(getattr(nn, name))}
    in_test_nn_ragged = {"append_paged_kv", "log_probabilities", "pool", "prepare_qkv", "sample"}
    others = functions - in_test_nn_ragged - {case[0] for case in CASES}
    assert others == {"append_kv", "qkv_projection", "rope_frequencies"}


@pytest.mark.parametrize("name", ["numpy", "torch", "torch_cuda", "cupy_cuda"])
def test_in_place_operands(name):
    kind = load_kind(name)
    k, v = np.random.default_rng(2).standard_normal((2, 2, 1, 3, 8), np.float32)
    caches = np.zeros((2, 2, 1, 6, 8), np.float32)
    k_cache, v_cache = map(kind.put, caches)
    nn.append_kv(kind.put(k), kind.put(v), kind.put(np.array([1, 3])), k_cache, v_cache)
    caches[:, 0, :, 1:4], caches[:, 1, :, 3:6] = (k[0], v[0]), (k[1], v[1])
    np.testing.assert_array_equal([kind.get(k_cache), kind.get(v_cache)], caches)

    for norm in (nn.layer_norm, nn.rms_norm):
        residual = kind.put(v)
        norm(kind.put(k), residual=residual, residual_out=residual)
        np.testing.assert_array_equal(kind.get(residual), k + v)


@pytest.mark.parametrize("softcap", [None, 2.0])
def test_window_and_softcap_are_those_of_gemma2(softcap):
    torch = pytest.importorskip("torch")
    pytest.importorskip("transformers", minversion="5")
    from transformers.masking_utils import sliding_window_causal_mask_function
    from transformers.models.gemma2.modeling_gemma2 import eager_attention_forward

    random = torch.Generator().manual_seed(0)
    q, k, v = (
        torch.randn(shape, generator=random)
        for shape in [(2, 4, 30, 48), (2, 2, 50, 48), (2, 2, 50, 32)]
    )
    sees = sliding_window_causal_mask_function(9)(
        0, 0, torch.arange(20, 50)[:, None], torch.arange(50)
    )
    layer = SimpleNamespace(num_key_value_groups=2, head_dim=48, training=False)
    mask = torch.where(sees, 0, -torch.inf)[None, None]
    expected, _ = eager_attention_forward(layer, q, k, v, mask, softcap=softcap)
    actual = nn.attention(q, k, v, causal=True, window=9, softcap=softcap)
    torch.testing.assert_close(actual, expected.transpose(1, 2))


def test_interleaved_partial_rope_is_that_of_gptj():
    torch = pytest.importorskip("torch")
    pytest.importorskip("transformers", minversion="5")
    from transformers.models.gptj import modeling_gptj as gptj

    x = torch.randn(2, 4, 3, 64, generator=torch.Generator().manual_seed(0))
    positions = torch.tensor([[0, 1, 2, 3], [7, 20, 21, 31]])
    sines, cosines = gptj.create_sinusoidal_positions(32, 16)[positions].chunk(2, dim=-1)
    expected = torch.cat([gptj.apply_rotary_pos_emb(x[..., :16], sines, cosines), x[..., 16:]], -1)
    heads = x.transpose(1, 2)
    nn.rope(heads, positions, nn.rope_frequencies(16), interleaved=True, out=heads)
    torch.testing.assert_close(x, expected)


def test_rope_frequencies():
    plain = 500.0 ** -(np.arange(8) / 8)
    assert nn.rope_frequencies(16).dtype == np.float32
    np.testing.assert_allclose(nn.rope_frequencies(16, 500), plain, rtol=1e-6)
    scaled = nn.rope_frequencies(16, 500, rope_type="linear", factor=4)
    np.testing.assert_allclose(scaled, plain / 4, rtol=1e-6)


@pytest.mark.parametrize(
    "scaling",
    [
        {"rope_type": "default"},
        {"rope_type": "linear", "factor": 4.0},
        {
            "rope_type": "llama3",
            "factor": 32.0,
            "low_freq_factor": 1.5,
            "high_freq_factor": 5.0,
            "original_max_position_embeddings": 4096,
        },
    ],
    ids=lambda scaling: scaling["rope_type"],
)
def test_rope_is_that_of_transformers(scaling):
    torch = pytest.importorskip("torch")
    pytest.importorskip("transformers", minversion="5")
    from transformers.models.llama import modeling_llama as llama

    config = llama.LlamaConfig(
        head_dim=64, max_position_embeddings=2**17, rope_parameters={"rope_theta": 5e5, **scaling}
    )
    rotary = llama.LlamaRotaryEmbedding(config)
    frequencies = nn.rope_frequencies(64, 5e5, **scaling)
    np.testing.assert_allclose(frequencies, rotary.inv_freq, rtol=1e-6)

    x = torch.randn(2, 3, 4, 64, generator=torch.Generator().manual_seed(0))
    positions = torch.tensor([[0, 1, 2, 3], [100, 4095, 70000, 2**17 - 1]])
    expected, _ = llama.apply_rotary_pos_emb(x, x, *rotary(x, positions))
    torch.testing.assert_close(nn.rope(x, positions, rotary.inv_freq), expected)
