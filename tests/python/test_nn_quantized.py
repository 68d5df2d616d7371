"""Quantised weights, as Python sees them. tests/nn/dense has every format and shape."""

import numpy as np
import pytest

import griffin
from griffin import nn

WEIGHT = np.random.default_rng(0).standard_normal((72, 160), np.float32)


@pytest.mark.parametrize(
    ("quantize", "options", "most_error"),
    [
        ("int8", {}, 0.006),
        ("int4", {}, 0.09),
        ("int4", {"group": 128, "zero_points": True}, 0.11),
        ("fp8", {"fp8_activations": True}, 0.03),
    ],
)
def test_quantized_weight_stands_for_its_values(quantize, options, most_error):
    packed = nn.PackedWeight(WEIGHT, quantize=quantize, **options)
    assert (packed.quantization, packed.shape, packed.dtype) == (quantize, (72, 160), "float32")
    values = packed.dequantize(np.empty_like(WEIGHT))
    assert 0 < np.linalg.norm(values - WEIGHT) / np.linalg.norm(WEIGHT) < most_error

    ids = np.array([71, 0, 5])
    np.testing.assert_array_equal(nn.embedding(ids, packed), values[ids])
    x = WEIGHT[:5].astype(np.float64)
    bound = 2**-15 * np.abs(x).max() * np.abs(values).sum(1)
    assert (np.abs(nn.linear(WEIGHT[:5], packed) - x @ values.T) <= bound).all()


@pytest.mark.parametrize("quantize", [None, "int4", "fp8"])
@pytest.mark.parametrize("shape", [(2**40, 0), (0, 2**40)])
def test_an_empty_weight_is_packed_at_once(shape, quantize):
    packed = nn.PackedWeight(np.empty(shape, np.float32), quantize=quantize)
    assert (packed.shape, packed.nbytes) == (shape, 0)


def test_nothing_is_quantized_unasked():
    assert nn.PackedWeight(WEIGHT).quantization is None


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        (WEIGHT, {"quantize": "int3"}, "quantize is 'int3', but must be one of: int8, int4, fp8"),
        (WEIGHT, {"quantize": "int4", "group": 48}, "group is 48"),
        (WEIGHT, {"group": 64}, "need quantize"),
        (np.full((2, 8), np.inf, np.float16), {"quantize": "fp8"}, "infinity or a NaN in row 0"),
    ],
)
def test_refusals_name_their_cause(weight, options, message):
    with pytest.raises(griffin.Error, match=message):
        nn.PackedWeight(weight, **options)
