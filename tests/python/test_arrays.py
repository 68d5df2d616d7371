"""How arrays get in and out: layouts, refusals and lifetimes."""

import pickle
import re
import sys
from pathlib import Path

import nn_reference
import numpy as np
import pytest
from curve_reference import public_key
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from kinds import load_kind

import griffin
from griffin import nn

ONES = np.ones((2, 4), np.float32)


def normal(*shape):
    return np.asarray(np.random.default_rng(0).standard_normal(shape, np.float32))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
def test_any_numpy_view_is_read_and_written_in_place(data, shape):
    index = tuple(data.draw(st.slices(extent)) for extent in shape)
    axes = data.draw(st.permutations(range(len(shape))))
    whole, expected = normal(*shape), normal(*shape)
    view, expected_view = (array[(*index, ...)].transpose(axes) for array in (whole, expected))
    expected_view[...] = nn_reference.silu(expected_view.astype(float))

    assert_close(nn.silu(view), expected_view)
    nn.silu(view, out=view)
    assert_close(whole, expected)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (1,) * 8], ids=str)
def test_odd_shapes(kind, shape):
    x = normal(*shape)
    result = nn.silu(kind.put(x))
    assert kind.holds(result)
    assert tuple(result.shape) == shape
    assert_close(kind.get(result), nn_reference.silu(x))


def test_strided_views(kind):
    x = normal(6, 10)
    views = [lambda a: a.T, lambda a: a[1::2, 3:9:3]]
    if kind.module.__name__ != "torch":
        views.append(lambda a: a[::-1, ::-2])
    for view in views:
        assert_close(kind.get(nn.softmax(view(kind.put(x)))), nn_reference.softmax(view(x)))


def test_results_are_separate_and_inputs_unchanged(kind):
    x = kind.put(np.array([1, 3], np.float32))
    results = [nn.variance(x, 0), nn.variance(x, 1), nn.add(x, x), nn.silu_mul(x, 0 * x)]
    assert [kind.get(result).tolist() for result in results] == [1, 2, [2, 6], [0, 0]]
    assert kind.get(x).tolist() == [1, 3]
    assert kind.get(x.sum() * 0) == 0


def test_result_is_of_the_first_operands_kind(kind):
    other = load_kind("cupy_cuda" if kind.on_gpu else "numpy")
    for first, second in ((kind, other), (other, kind)):
        result = nn.add(first.put(ONES), second.put(2 * ONES))
        assert first.holds(result)
        assert_close(first.get(result), 3 * ONES)


def test_read_only_and_broadcast_arrays():
    x = np.broadcast_to(normal(4), (2, 4))
    assert_close(nn.silu(x), nn_reference.silu(x))
    frozen = np.frombuffer(ONES.tobytes(), np.float32).reshape(2, 4)
    with pytest.raises(griffin.Error, match="silu: out is read-only"):
        nn.silu(x, out=frozen)
    assert_close(frozen, ONES)


class Foreign:
    """An array of a framework that Griffin does not know."""

    device = "cpu"
    float32 = np.float32

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class FromBefore2023(Foreign):
    def __dlpack__(self, *, stream=None):
        return self.array.__dlpack__()


class CopiesIfAllowed(Foreign):
    def __dlpack__(self, *, copy=None, **options):
        return (self.array if copy is False else self.array.copy()).__dlpack__(**options)

    def __array_namespace__(self):
        return self

    def empty(self, shape, dtype, device):
        return type(self)(np.zeros(shape, dtype))


class MustCopy(CopiesIfAllowed):
    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("it would take a copy")
        return super().__dlpack__(**options)


class CopiesRegardless(CopiesIfAllowed):
    def __dlpack__(self, *, copy=None, **options):
        return self.array.__dlpack__(copy=True, **options)  # It is flagged as one.


@pytest.mark.parametrize("producer", [Foreign, FromBefore2023, CopiesIfAllowed])
def test_any_producer_of_dlpack_is_written_in_place(producer):
    out, total = np.zeros((2, 2, 4), np.float32)
    ones = producer(ONES)
    nn.rms_norm(ones, eps=0.0, residual=ones, residual_out=producer(total), out=producer(out))
    assert_close([out, total], [ONES, 2 * ONES])

    caches = np.zeros((2, 1, 1, 2, 4), np.float32)
    nn.append_kv(ONES[None, None], ONES[None, None], np.array([0]), *map(producer, caches))
    assert caches.all()

    keys = np.zeros((1, 33), np.uint8)
    griffin.ec.public_keys(np.eye(32, dtype=np.uint8)[-1:], out=producer(keys))
    assert keys.tobytes() == public_key(1)


def test_a_foreign_result_is_written_in_place():
    assert_close(nn.add(CopiesIfAllowed(ONES), ONES).array, 2 * ONES)
    with pytest.raises(griffin.Error, match="cannot make an array of type Foreign: pass out="):
        nn.silu(Foreign(ONES))


@pytest.mark.parametrize("producer", [MustCopy, CopiesRegardless])
def test_what_is_exported_only_as_a_copy_is_read_but_not_written(producer):
    assert_close(nn.add(ONES, producer(ONES)), 2 * ONES)
    with pytest.raises(griffin.Error, match=r"silu: out .* a copy"):
        nn.silu(ONES, out=producer(ONES.copy()))
    with pytest.raises(griffin.Error, match=r"silu: out .* a copy"):
        nn.silu(producer(ONES))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.silu(np.ones(3)), "silu: x is float64, but"),
        (lambda: nn.silu(np.ones(3, np.uint16)), "silu: x is uint16, but"),
        (lambda: nn.silu(np.ones(3, np.int32)), "silu: x is int32, but must be float32"),
        (lambda: nn.silu(np.ones(3, ">f4")), "silu: x is >f4, .* DLPack cannot describe"),
        (lambda: nn.silu(np.array(["a"])), "silu: x is <U1, .* DLPack cannot describe"),
        (lambda: nn.silu(np.zeros(3, "f4,u1")["f0"]), "silu: x is float32, in a layout"),
        (lambda: nn.silu(np.zeros(9, "u1")[1:].view("f4")), "silu: x is not aligned"),
        (lambda: nn.silu(np.ones((1,) * 9, "f4")), "silu: x has 9 dimensions"),
        (lambda: nn.silu(ONES, out=ONES.T.copy()), r"silu: out has shape \[4, 2\]"),
        (lambda: nn.add(ONES, ONES.astype("f2")), "add: y is float16"),
        (lambda: nn.gelu(ONES, "fast"), "approximate is 'fast', but must be one of: none, tanh"),
        (lambda: nn.linear(ONES, ONES, activation="elu"), "linear: activation is 'elu'"),
        (lambda: nn.linear(ONES, ONES[0]), r"linear: weight has shape \[4\]"),
        (lambda: nn.linear(ONES[0, 0, ...], ONES), r"linear: x has shape \[\]"),
        (lambda: nn.matmul(ONES, ONES), r"matmul: b has shape \[2, 4\]"),
        (lambda: nn.embedding(np.array([2]), ONES), "embedding: ids holds 2"),
        (lambda: nn.embedding(np.zeros((1,) * 8, int), ONES), "embedding: ids has 8 dimensions"),
        (lambda: nn.PackedWeight(ONES[0]), r"PackedWeight: weight has shape \[4\]"),
        (lambda: nn.rope_frequencies(8, rope_type="dynamic"), "dynamic"),
        (lambda: nn.rope_frequencies(8, factor=4), "factor is 4, but rope_type 'default'"),
        (lambda: nn.linear(ONES, ONES, activation=None), "linear: activation is 'None'"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(griffin.Error, match=message):
        call()


def test_an_error_has_a_code():
    for call, code in [
        (lambda: nn.add(ONES, ONES[:, 0]), griffin.ErrorCode.INVALID_ARGUMENT),
        (lambda: nn.silu(np.ma.array(ONES)), griffin.ErrorCode.INVALID_ARGUMENT),
        (lambda: griffin.ec.KeyTable(1, device="cuda:99"), griffin.ErrorCode.DEVICE_UNAVAILABLE),
    ]:
        with pytest.raises(griffin.Error) as caught:
            call()
        for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
            assert error.code is code
            assert error.args == (str(caught.value),)


def test_the_codes_are_the_librarys():
    header = (Path(__file__).parents[2] / "include/griffin/error.h").read_text()
    codes = {name.upper(): int(code) for name, code in re.findall(r"(\w+) = (\d+),", header)}
    assert codes == {code.name: code.value for code in griffin.ErrorCode}


def test_what_is_not_an_array_is_a_type_error():
    with pytest.raises(TypeError, match="add: y is of type list, but must be an array"):
        nn.add(ONES, [1.0])


def test_an_option_of_a_wrong_type_is_named():
    with pytest.raises(TypeError, match="eps is of type NoneType, but must be a number"):
        nn.rms_norm(ONES, None, None)
    with pytest.raises(TypeError, match="ddof is of type float, but must be an integer"):
        nn.variance(ONES, 1.0)
    with pytest.raises(TypeError, match="table is of type str, but must be a KeyTable"):
        griffin.ec.public_keys([1], table="cuda")
    with pytest.raises(TypeError, match="size is of type float, but must be an integer"):
        griffin.tuning_advice("public_keys", 1e6)


def test_operands_in_the_places_that_pytorch_has_them_are_named():
    row, q = np.ones(1, np.float32), np.ones((1, 1, 1, 8), np.float32)
    with pytest.raises(TypeError, match="eps is of type ndarray, but must be a number"):
        nn.layer_norm(row, (1,), row, row)
    with pytest.raises(TypeError, match="causal is of type ndarray, but must be True or False"):
        nn.attention(q, q, q, np.zeros((1, 1), bool))


def test_an_integer_that_is_too_large_is_named():
    with pytest.raises(griffin.Error, match="ddof does not fit in 64 bits"):
        nn.variance(ONES, 2**63)
    with pytest.raises(griffin.Error, match="window does not fit in 32 bits"):
        griffin.ec.KeyTable(1, window=2**31)


def test_a_masked_array_is_refused():
    with pytest.raises(griffin.Error, match="x cannot be used: it is a masked array"):
        nn.variance(np.ma.array([1, 2, 100], np.float32, mask=[0, 0, 1]))


def test_no_reference_is_kept():
    x, out = normal(2, 4), normal(2, 4)
    before = sys.getrefcount(x), sys.getrefcount(out)
    nn.layer_norm(x, residual=x, out=out)
    nn.PackedWeight(x)
    with pytest.raises(griffin.Error):
        nn.add(x, x[:, :3], out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before
