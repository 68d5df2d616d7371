"""torch.ops.griffin, and griffin.nn under PyTorch's compilers and autocast."""

import copy
import functools
import inspect
import io
import subprocess
import sys

import numpy as np
import pytest
from kinds import load_kind
from traced_cases import PURE, WRITING, FusedLayer, all_at_once, as_function

import griffin
from griffin import nn

torch = pytest.importorskip("torch")

from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

EVERY_CASE = PURE + [case for case, _ in WRITING]
assert_equal = functools.partial(assert_close, rtol=0, atol=0)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()


def kind_on(device):
    return load_kind("torch" if device == "cpu" else "torch_cuda")


def putter(device):
    return kind_on(device).put


def compiled(function, device="cpu", **options):
    """Inductor's C++ is slow to compile."""
    backend = "aot_eager" if device == "cpu" else "inductor"
    return torch.compile(function, **{"backend": backend, "fullgraph": True} | options)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, operand):
        return self.function(operand)


class Recorder(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.last = operator, args, kwargs
        return operator(*args, **kwargs)


def test_every_operator_has_a_case():
    functions = {name for name in nn.__all__ if inspect.isfunction(getattr(nn, name))}
    assert functions - {case[0] for case in EVERY_CASE} == {"rope_frequencies"}


def test_pytorch_may_be_imported_later():
    program = """
import importlib.util, sys, griffin
assert importlib.util.find_spec("torch") and "torch" not in sys.modules
import torch
print(torch.ops.griffin.relu(torch.tensor([-1.0, 2.0])).tolist(), "torch._dynamo" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[0.0, 2.0] False\n", done.stderr


def test_pytorch_may_be_imported_first():
    from griffin._after_import import after_import

    called = []
    after_import("torch", lambda: called.append(True))
    assert called


# The last case of each operator, which has the most options, and all that write.
@pytest.mark.parametrize(
    "case", [*{c[0]: c for c in PURE}.values(), *(c for c, _ in WRITING)], ids=lambda c: c[0]
)
def test_opcheck(case, device):
    function, arrays = as_function(case, putter(device), "bfloat16")
    with Recorder() as recorder:
        function(*arrays)
    operator, args, kwargs = recorder.last
    assert operator.name().startswith(f"griffin::{case[0]}")
    torch.library.opcheck(operator.overloadpacket, args, kwargs)


TRACERS = {
    "compile": lambda function, example, device: compiled(function, device),
    "export": lambda function, example, _: torch.export.export(
        Module(function), (example,)
    ).module(),
    "make_fx": lambda function, example, _: make_fx(function, tracing_mode="fake")(example),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_call_gives_and_writes_what_an_eager_one_does(tracer, device):
    function, example = all_at_once(EVERY_CASE, putter(device), "bfloat16")
    traced = TRACERS[tracer](function, example, device)
    ours, eager = (all_at_once(EVERY_CASE, putter(device), "bfloat16", 2)[1] for _ in range(2))
    assert_equal(traced(ours), function(eager))
    assert_equal(ours, eager)


def test_fake_results_have_the_real_shapes_and_types():
    function, operands = all_at_once(PURE, putter("cpu"), "float16")
    with torch._subclasses.FakeTensorMode() as mode:
        fakes = function([[mode.from_tensor(each) for each in arrays] for arrays in operands])
    for fake, real in zip(fakes, function(operands), strict=True):
        assert (fake.shape, fake.stride(), fake.dtype) == (real.shape, real.stride(), real.dtype)


class Block(torch.nn.Module):
    """Parameters, a PackedWeight, views as outputs, and work in place."""

    def __init__(self, device, dtype=torch.float32):
        super().__init__()
        weights = torch.randn(3, 32, 32, device=device, dtype=dtype) / 6
        self.gate, self.up, self.down = (torch.nn.Parameter(each.clone()) for each in weights)
        self.packed = nn.PackedWeight(weights[1])

    def forward(self, x):
        hidden = nn.linear(x, self.packed)
        heads = hidden.unflatten(2, (2, 16)).transpose(1, 2)
        attended = torch.empty_like(heads)
        nn.attention(heads, heads, heads, True, window=x.shape[1], out=attended)
        update = attended.transpose(1, 2).flatten(2)
        normed = nn.rms_norm(update, residual=hidden, residual_out=hidden)
        nn.silu(normed, out=normed)
        return nn.add(nn.swiglu_mlp(normed, self.gate, self.packed, self.down), hidden)

    def expected(self, x):
        hidden = x @ self.up.T
        heads = hidden.unflatten(2, (2, 16)).transpose(1, 2)
        attended = functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        hidden = hidden + attended.transpose(1, 2).flatten(2)
        normed = functional.silu(functional.rms_norm(hidden, (32,), eps=1e-5))
        return (functional.silu(normed @ self.gate.T) * (normed @ self.up.T)) @ self.down.T + hidden


@torch.no_grad()
def test_one_graph_serves_every_shape(device):
    block = Block(device)
    dynamic = compiled(block, device, dynamic=True)
    first, *others = (torch.randn(b, n, 32, device=device) for b, n in [(2, 5), (3, 9), (4, 7)])
    assert_close(dynamic(first), block.expected(first))
    expected = [block.expected(x) for x in others]
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close([dynamic(x) for x in others], expected)
    free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    exported = torch.export.export(block, (first,), dynamic_shapes=[free], strict=True).module()
    assert_close([exported(x) for x in others], expected)


@torch.no_grad()
def test_cuda_graphs_replay_new_inputs():
    putter("cuda")
    block = Block("cuda", torch.bfloat16)
    graphed = torch.compile(block, mode="reduce-overhead", fullgraph=True)
    counts = torch._dynamo.utils.counters["inductor"]
    skips = counts["cudagraph_skips"]
    for _ in range(4):
        x = torch.randn(2, 40, 32, device="cuda", dtype=torch.bfloat16)
        assert_equal(graphed(x), block(x))
    assert counts["cudagraph_skips"] == skips


@torch.no_grad()
def test_a_module_with_a_packed_weight_is_copied():
    block, x = Block("cpu"), torch.randn(2, 5, 32)
    assert_close(copy.deepcopy(block)(x), block.expected(x))


def test_a_graph_follows_its_packed_weight():
    x, weights = torch.randn(2, 8), torch.randn(2, 8, 8)
    linear = compiled(nn.linear)
    for weight in weights:
        assert_close(linear(x, nn.PackedWeight(weight)), x @ weight.T)

    holder, saved = [nn.PackedWeight(weights[0])], io.BytesIO()
    torch.export.save(torch.export.export(Module(lambda x: nn.linear(x, holder[0])), (x,)), saved)
    loaded = torch.export.load(saved).module()
    assert_close(loaded(x), x @ weights[0].T)
    holder.clear()
    with pytest.raises(griffin.Error, match="linear: weight is a PackedWeight that was freed"):
        loaded(x)


@pytest.mark.parametrize("tracer", ["compile", "export"])
def test_quantised_and_fused_operators_are_traced(tracer, device):
    layer = FusedLayer(kind_on(device), "int4")
    traced = TRACERS[tracer](lambda operands: layer(*operands), layer.operands(3), device)
    operands = layer.operands(3)
    layer.check(traced(operands), *operands)


@pytest.mark.parametrize("quantize", FusedLayer.FORMATS)
def test_quantised_and_fused_operators_under_autocast(quantize, device):
    layer = FusedLayer(kind_on(device), quantize)
    for tokens in (1, 5):
        x, *others = layer.operands(tokens)
        with torch.autocast(device, torch.float16):  # The weight's own type prevails.
            results = layer(x.float(), *others)
        layer.check(results, x, *others)


@pytest.mark.parametrize("quantize", FusedLayer.FORMATS)
@pytest.mark.parametrize("tokens", [1, 5])
@torch.no_grad()
def test_cuda_graphs_replay_quantised_and_fused_operators(quantize, tokens):
    layer = FusedLayer(kind_on("cuda"), quantize)
    graphed = torch.compile(layer.__call__, mode="reduce-overhead", fullgraph=True)
    caches = layer.operands(tokens)[2:]
    for cache in caches:
        torch._dynamo.mark_static_address(cache)
    counts = torch._dynamo.utils.counters["inductor"]
    skips = counts["cudagraph_skips"]
    for _ in range(4):
        operands = *layer.operands(tokens)[:2], *(cache.zero_() for cache in caches)
        layer.check(graphed(*operands), *operands)
    assert counts["cudagraph_skips"] == skips


def test_an_output_may_start_as_a_copy_of_the_input(device):
    def add_product(x, weight):
        x = nn.relu(x)
        y = x.clone()
        return nn.relu(nn.linear(x, weight, residual=y, out=y))

    x, weight = torch.rand(2, 8, 8, device=device)
    expected = x + x @ weight.T
    if device == "cuda":
        assert_close(compiled(add_product, device)(x, weight), expected)
    torch.ops.griffin.linear_into(x, weight, residual=x, into=x)  # As Inductor calls it.
    assert_close(x, expected)


def test_rope_takes_its_frequencies_from_numpy():
    def turn(x):
        return nn.rope(x, torch.arange(3)[None], nn.rope_frequencies(8, 500.0))

    x = torch.randn(1, 2, 3, 8)
    assert_equal([compiled(turn, dynamic=True)(x), make_fx(turn)(x)(x)], [turn(x)] * 2)


def test_a_numpy_scalar_breaks_the_graph():
    x, eps = torch.randn(2, 8), np.sqrt(0.25)
    normed = compiled(nn.rms_norm, fullgraph=False)(x, eps=eps)
    assert_close(normed, functional.rms_norm(x, (8,), eps=0.5))
    with pytest.raises(Exception, match="layer_norm: eps must be a Python number"):
        compiled(nn.layer_norm)(x, eps=eps)


def test_gradients_are_refused_on_every_way_in():
    x, weight = torch.ones(2, 4), torch.nn.Parameter(torch.ones(2, 4))
    for linear in (
        torch.ops.griffin.linear,
        compiled(nn.linear, fullgraph=False),
        torch.autocast("cpu")(nn.linear),
        lambda *operands: make_fx(lambda x, w: nn.linear(x, w))(*operands)(*operands),
    ):
        with torch.no_grad():
            assert linear(x, weight).tolist() == [[4, 4], [4, 4]]
        with pytest.raises(
            griffin.Error, match="linear: weight cannot be used: it requires a grad"
        ):
            linear(x, weight)
    with pytest.raises(Exception, match="Message: silu: x cannot be used: it requires a gradient"):
        compiled(nn.silu)(weight)


def test_wrong_calls_keep_their_errors():
    x = torch.ones(2, 4)
    with pytest.raises(griffin.Error, match=r"weight has shape \[4, 2\]"):
        compiled(nn.linear)(x, x.T)
    with torch.autocast("cpu"):
        with pytest.raises(griffin.Error, match="weight is on meta, but x is on cpu"):
            nn.linear(x, x.to("meta"))
        with pytest.raises(TypeError, match="weight is of type list, but must be an array"):
            nn.linear(x, [1])
        with pytest.raises(TypeError, match="positional argument"):
            nn.silu(x, x)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bfloat16", "float16"])
@torch.no_grad()
def test_autocast(device, dtype):
    x, weight = torch.randn(2, 16, 16, device=device)
    row, packed = weight[0], nn.PackedWeight(weight)
    positions = torch.arange(16, device=device)[None]

    def run():
        low = nn.linear(x, weight, row)
        cache = torch.zeros(2, 1, 1, 16, 16, device=device, dtype=dtype)
        nn.append_kv(x[None, None], low[None, None], positions[0, :1], *cache)
        turned = nn.rope(low[None, None], positions, row[:8])
        return low, nn.rms_norm(low, row), nn.add(low, x), nn.linear(low, packed), cache, turned

    low = nn.linear(x.to(dtype), weight.to(dtype), row.to(dtype))
    expected = (
        low,
        nn.rms_norm(low.float(), row),
        low + x,
        nn.linear(low.float(), packed),
        torch.stack([x.to(dtype), low])[:, None, None],
        nn.rope(low[None, None], positions, row[:8]),
    )
    with torch.autocast(device, dtype):
        assert_equal(run(), expected)
        assert_equal(compiled(run)(), expected)
