"""griffin.nn inside JAX's transformations."""

import numpy as np
import pytest
from kinds import load_kind
from traced_cases import PURE, WRITING, FusedLayer, all_at_once, as_function

import griffin
from griffin import nn
from griffin._frameworks import framework_of

jax = pytest.importorskip("jax")

ONES = np.ones((2, 8), np.float32)


@pytest.fixture(params=["jax", "jax_cuda"])
def put(request):
    return load_kind(request.param).put


def assert_alike(actual, expected, tolerance=0):
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(np.float32(ours), np.float32(theirs), tolerance, tolerance)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jit_gives_the_eager_results(put, dtype):
    function, operands = all_at_once(PURE, put, dtype)
    assert_alike(jax.jit(function)(operands), function(operands))


@pytest.mark.parametrize("which", ["the first", "all", "all like the first"])
def test_vmap_gives_the_results_of_a_loop(put, which):
    function, first = all_at_once(PURE, put)
    second = all_at_once(PURE, put, seed=2)[1]

    def axis(arrays, place):
        alike = arrays[place].shape[:1] == arrays[0].shape[:1]
        return 0 if place == 0 or which == "all" or (alike and which != "the first") else None

    axes = [[axis(arrays, place) for place in range(len(arrays))] for arrays in first]

    def mixed(combine):
        return [
            [a if axis is None else combine(a, b) for axis, a, b in zip(*case, strict=True)]
            for case in zip(axes, first, second, strict=True)
        ]

    actual = jax.jit(jax.vmap(function, [axes]))(mixed(lambda *both: put(np.stack(both))))
    expected = zip(function(first), function(mixed(lambda _, b: b)), strict=True)
    assert_alike(actual, [np.stack(pair) for pair in expected], 1e-5)


def test_vmap_over_rows_is_one_call(put):
    x, weight = np.random.default_rng(0).standard_normal((2, 8, 8), np.float32)
    packed = nn.PackedWeight(put(weight))
    linear = jax.vmap(jax.vmap(lambda row: nn.linear(row, packed), 1))
    rows = put(x.reshape(2, 4, 8).swapaxes(1, 2))
    assert_alike(linear(rows), (x @ weight.T).reshape(2, 4, 8), 1e-5)
    program = jax.jit(linear).lower(rows).as_text()
    assert (program.count("stablehlo.custom_call"), program.count("while")) == (1, 0)


@pytest.mark.parametrize("size", [0, 3])
def test_vmap_loops_over_numpys_arrays(size):
    x, weights = np.random.default_rng(0).standard_normal((2, size, 4, 8), np.float32)
    assert_alike(jax.vmap(nn.linear)(x, weights), x @ weights.swapaxes(1, 2), 1e-5)


@pytest.mark.parametrize(("case", "written"), WRITING, ids=[case[0] for case, _ in WRITING])
def test_references_are_written(put, case, written):
    function, arrays = as_function(case, np.copy)

    def with_references(*arrays):
        given = [jax.new_ref(a) if place in written else a for place, a in enumerate(arrays)]
        result = function(*given)
        return None if result is None else result[...], [given[place][...] for place in written]

    operands = [put(each) for each in arrays]
    expected = function(*arrays), [arrays[place] for place in written]
    assert_alike(with_references(*operands), expected, 1e-5)
    assert_alike(jax.jit(with_references)(*operands), expected, 1e-5)
    mapped = jax.vmap(with_references)(*(each[None] for each in operands))
    assert_alike(mapped, jax.tree.map(lambda each: each[None], expected), 1e-5)
    with pytest.raises(griffin.Error, match="JAX's arrays are immutable"):
        jax.jit(function)(*operands)


@pytest.mark.parametrize("name", ["jax", "jax_cuda"])
@pytest.mark.parametrize(("quantize", "tokens"), [(None, 1), ("int4", 1), ("fp8", 5)])
def test_quantised_and_fused_operators(name, quantize, tokens):
    layer = FusedLayer(load_kind(name), quantize)

    def step(x, slots, *caches):
        caches = [jax.new_ref(cache) for cache in caches]
        return layer(x, slots, *caches), [cache[...] for cache in caches]

    batch = [layer.operands(tokens) for _ in range(2)]
    mapped = jax.jit(jax.vmap(step))(*map(jax.numpy.stack, zip(*batch, strict=True)))
    for row, operands in enumerate(batch):
        results, caches = jax.tree.map(lambda each, row=row: each[row], mapped)
        layer.check(results, *operands[:2], *caches)


def test_constants_and_loops(put):
    ones = put(ONES)
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, 50, lambda _, y: nn.add(y * 1, nn.relu(ones)), x))
    assert_alike(loop(ones), 51 * ONES)


def test_wide_seeds_are_not_cut_short():
    logits, seeds = jax.numpy.zeros((4, 1000)), np.arange(4)

    def assert_draws_as_eager():
        traced = jax.jit(lambda x: nn.sample(x, seeds))(logits)
        assert_alike(traced, nn.sample(logits, jax.numpy.asarray(seeds)))

    assert_draws_as_eager()
    seeds = seeds + 2**40
    with pytest.raises(griffin.Error, match="sample: seeds does not fit in JAX's int32"):
        assert_draws_as_eager()
    with jax.enable_x64(True):
        assert_draws_as_eager()


def test_an_upload_of_int64_keeps_its_type(put):
    like = put(ONES)
    room = framework_of(type(like)).empty(like, (3,), "int64")
    assert room.dtype == np.int64
    assert jax.numpy.arange(3).dtype == np.int32


def test_what_cannot_be_traced_is_refused():
    with pytest.raises(griffin.Error, match="variance: Griffin has no derivatives"):
        jax.grad(nn.variance)(ONES)
    with pytest.raises(griffin.Error, match="variance: ddof is traced"):
        jax.jit(nn.variance)(ONES, 1)
    with pytest.raises(griffin.Error, match="scalars cannot be used: it is being traced"):
        jax.jit(griffin.ec.public_keys)(np.ones((1, 32), np.uint8))
    with pytest.raises(Exception, match=r"linear: weight has shape \[8, 2\]"):
        jax.jit(nn.linear)(ONES, ONES.T).block_until_ready()
    assert_alike(jax.jit(nn.linear)(ONES, ONES), ONES @ ONES.T)
    gradient = jax.grad(lambda x: (x * nn.relu(jax.lax.stop_gradient(x))).sum())(3 * ONES)
    assert_alike(gradient, 3 * ONES)
