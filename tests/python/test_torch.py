"""PyTorch's tensors and modes: each gives the right result, or is refused."""

import pytest

import griffin
from griffin import nn

torch = pytest.importorskip("torch")

from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.autograd import forward_ad  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

X, OTHER = torch.linspace(-3, 3, 16).reshape(2, 2, 4)


def test_torch_tensors_that_dlpack_would_misrepresent_are_refused():
    x, weight = torch.ones(2, 4), torch.nn.Parameter(torch.ones(2, 4))
    with pytest.raises(ValueError, match="linear: weight cannot be used: it requires a gradient"):
        nn.linear(x, weight)
    with pytest.raises(ValueError, match="silu: out cannot be used: it requires a gradient"):
        nn.silu(x, out=weight)
    with pytest.raises(ValueError, match="negated view"):
        nn.silu(torch.complex(x, x).conj().imag)
    for odd in (x.to_sparse(), x.to("meta")):
        with pytest.raises(ValueError, match="silu: x cannot be used"):
            nn.silu(odd)
    assert nn.linear(x, weight.detach()).tolist() == [[4, 4], [4, 4]]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_parameters_are_accepted_with_gradients_off(mode):
    class Subclass(torch.nn.Parameter):  # It takes the bindings' longer way.
        pass

    for weight in (torch.nn.Parameter(OTHER), Subclass(OTHER)):
        with mode():
            result = nn.linear(weight, weight)
        assert not result.requires_grad
        assert_close(result, OTHER @ OTHER.T)


def test_autograd_notices_a_write_to_what_it_saved():
    x = torch.ones(4)
    loss = (torch.ones(4, requires_grad=True) * x).sum()
    nn.silu(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        x = torch.ones(4)
        assert nn.add(x, x, out=x).tolist() == [2] * 4


class Layer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x) + 1


def counting_flops(layer):
    def run(x):
        with FlopCounterMode(display=False):
            return layer(x)

    return run


# Each takes a layer, and gives a function that should equal it. Tracers see only X.
TRACERS = {
    "make_fx": lambda layer: make_fx(layer)(X),
    "make_fx, before dispatch": lambda layer: make_fx(layer, pre_dispatch=True)(X),
    "make_fx, symbolic": lambda layer: make_fx(layer, tracing_mode="symbolic")(X),
    "export": lambda layer: torch.export.export(layer, (X,), strict=False).module(),
    "jit.trace": lambda layer: torch.jit.trace(layer, X, check_trace=False),
    "a dispatch mode": counting_flops,
    "vmap": torch.vmap,
    "functionalize": torch.func.functionalize,
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_an_operator_can_be_traced(tracer):
    traced = TRACERS[tracer](Layer(nn.silu))
    assert_close(traced(OTHER), torch.nn.functional.silu(OTHER) + 1)


def test_what_a_tracer_could_not_see_is_refused():
    with pytest.raises(griffin.Error, match="out cannot be used: it is being traced"):
        make_fx(lambda out: nn.silu(X.numpy(), out=out))(X.clone())
    keys = torch.ones(1, 32, dtype=torch.uint8)
    with pytest.raises(griffin.Error, match="scalars cannot be used: it is being traced"):
        make_fx(lambda keys: griffin.ec.public_keys(keys))(keys)
    with pytest.raises(griffin.Error, match="PackedWeight: weight cannot be used: it is being"):
        make_fx(lambda x: nn.linear(x, nn.PackedWeight(x)))(X)


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_compile_runs_any_other_call_between_its_graphs():
    compiled = torch.compile(Layer(lambda x: nn.linear(x, nn.PackedWeight(x))), backend="aot_eager")
    for x in (X, OTHER, OTHER.T[1:], X.clone()):
        assert_close(compiled(x), x @ x.T + 1)
    x.untyped_storage().resize_(4)
    with pytest.raises(griffin.Error, match="its storage holds 4 bytes"):
        compiled(x)


def test_modes_that_change_no_operator_are_allowed():
    for mode in (torch.device("meta"), torch.no_grad(), torch.inference_mode()):
        with mode:
            result = nn.silu(X)
        assert_close(result, torch.nn.functional.silu(X))


def test_derivatives_are_refused():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(X.clone(), torch.ones_like(X))
        for call in (
            lambda: nn.silu(dual),
            lambda: nn.silu(dual[1:]),
            lambda: nn.silu(X, out=dual),
        ):
            with pytest.raises(griffin.Error, match="it has a tangent"):
                call()
        assert_close(nn.silu(dual.detach()), torch.nn.functional.silu(X))
    for derivative in (torch.func.grad, torch.func.jacfwd, torch.func.jacrev):
        with pytest.raises(griffin.Error, match=r"it (requires a gradient|has a tangent)"):
            derivative(nn.variance)(X)


def with_slices(tensor):
    return [tensor, tensor[1:], tensor[:, 1::2]]


def distributed():
    from torch.distributed import destroy_process_group, init_process_group
    from torch.distributed.tensor import DTensor, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        return with_slices(DTensor.from_local(X, init_device_mesh("cpu", (1,))))
    finally:
        destroy_process_group()


def resized(size):
    tensors = with_slices(X.clone())
    tensors[0].untyped_storage().resize_(size)
    return tensors


HOLLOW = {
    "DTensor": distributed,
    "FakeTensor": lambda: with_slices(FakeTensorMode().from_tensor(X)),
    "meta": lambda: with_slices(X.to("meta")),
    "functional": lambda: with_slices(torch._to_functional_tensor(X)),
    "ZeroTensor": lambda: with_slices(torch._efficientzerotensor(2, 4)),
    "freed": lambda: resized(0),
    "a byte short": lambda: resized(X.nbytes - 1),
}


@pytest.mark.parametrize("name", HOLLOW)
def test_a_tensor_without_its_elements_is_refused(name):
    for tensor in HOLLOW[name]():
        whole = torch.ones(tensor.shape)
        with pytest.raises(griffin.Error, match="silu: x cannot be used"):
            nn.silu(tensor)
        with pytest.raises(griffin.Error, match="silu: out cannot be used"):
            nn.silu(whole, out=tensor)


def test_a_view_within_a_shrunk_storage_is_read():
    x = X.clone()
    views = [x[0], x[:, :2], x[0].expand(5, 4), x[2:]]
    expected = [torch.nn.functional.silu(view) for view in views]
    x.untyped_storage().resize_(6 * x.itemsize)
    assert_close([nn.silu(view) for view in views], expected)


def test_indices_may_be_of_pytorchs_default_type():
    q, k, v = torch.linspace(-1, 1, 3 * 2 * 5 * 8).reshape(3, 2, 1, 5, 8)
    lengths = torch.tensor([3, 2**32 + 1])
    mask = (torch.arange(5) < lengths[:, None])[:, None, None]
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask)
    assert_close(nn.attention(q, k, v, key_lengths=lengths), expected)
    assert_close(nn.embedding(torch.tensor([1, 0]), X), X[[1, 0]])
