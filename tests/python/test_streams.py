"""Order and lifetimes on a GPU. A slow kernel holds a stream back, so that a race would be lost."""

import numpy as np
import pytest
from kinds import load_kind

import griffin
from griffin import ec, nn

SIZE = 1 << 20
CYCLES = 200_000_000  # About a tenth of a second.


@pytest.fixture
def torch():
    torch = load_kind("torch_cuda").module
    # Loading a kernel may wait for the GPU, which would hide a race.
    x = torch.zeros(SIZE, device="cuda").fill_(1)
    nn.add(x, x).clone()
    torch.cuda.synchronize()
    return torch


@pytest.fixture
def cupy():
    cupy = load_kind("cupy_cuda").module
    cupy.zeros(SIZE, "float32").fill(1)
    return cupy


def hold_back(torch, cupy_stream):
    with torch.cuda.stream(torch.cuda.ExternalStream(cupy_stream.ptr)):
        torch.cuda._sleep(CYCLES)


def test_cuda_call_is_queued_on_torchs_current_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(SIZE, device="cuda")
        torch.cuda._sleep(CYCLES)
        result = nn.add(x.fill_(1), x)
        x.fill_(5)
        assert result.unique().tolist() == [2]


def test_cuda_call_is_queued_on_cupys_current_stream(torch, cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(SIZE, "float32")
        hold_back(torch, stream)
        x.fill(1)
        result = nn.add(x, x)
        x.fill(5)
        assert (result.get() == 2).all()


def test_cuda_operand_of_another_framework_is_waited_for_and_kept(torch, cupy):
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = torch.zeros(SIZE, device="cuda"), cupy.zeros(SIZE, "float32")
        hold_back(torch, stream)
        y.fill(1)
        assert nn.add(x, y).unique().tolist() == [1]

        torch.cuda._sleep(CYCLES)
        result = nn.add(x, y)
        y.fill(5)
        assert result.unique().tolist() == [1]


def test_cuda_call_waits_for_jax_and_jax_for_it(torch):
    kind = load_kind("jax_cuda")
    jax, x = kind.module, kind.put(np.zeros(SIZE, np.float32))
    count = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, y: y + 1, x))
    for _ in range(2):  # The second time, nothing is being compiled.
        assert (kind.get(nn.add(count(x), x) + 1) == 2001).all()
        torch.cuda._sleep(CYCLES)  # On the default stream, where the call runs.
        assert (kind.get(nn.add(x + 1, x + 1) + 1) == 3).all()


def test_cuda_packed_weight_is_ready_for_any_stream_and_outlasts_its_work(torch):
    x, weight = torch.ones(4, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
    nn.linear(x, nn.PackedWeight(weight))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(CYCLES)
        packed = nn.PackedWeight(weight.fill_(1))
    assert nn.linear(x, packed).unique().tolist() == [64]
    torch.cuda._sleep(CYCLES)
    result = nn.linear(x, packed)
    del packed
    assert result.unique().tolist() == [64]


def test_cuda_graph_of_torch_captures_calls_and_their_results(torch):
    """Capture fails if a call waits, or uses another stream."""
    x = torch.zeros(1, 2, 32, 64, device="cuda", dtype=torch.bfloat16)
    weight = torch.randn(64, 64, device="cuda", dtype=torch.bfloat16) / 8
    scalars = torch.zeros(100, 32, device="cuda", dtype=torch.uint8)
    table = ec.KeyTable(100, device="cuda")

    def step():
        y = nn.swiglu_mlp(nn.rms_norm(nn.attention(x, x, x, causal=True)), weight, weight, weight)
        return y, nn.variance(y), *ec.public_keys(scalars, table=table, return_mask=True)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step()
    for _ in range(2):
        x.normal_()
        scalars.random_(255)
        graph.replay()
        torch.testing.assert_close(results, step(), rtol=0, atol=0)
        assert results[-1].all()


def test_cuda_results_come_from_the_frameworks_allocator(torch, cupy):
    pool = cupy.get_default_memory_pool()
    for x, used in (
        (torch.ones(SIZE, device="cuda"), torch.cuda.memory_allocated),
        (cupy.ones(SIZE, "float32"), pool.used_bytes),
    ):
        before = used()
        result = nn.silu(x)
        assert used() - before >= 4 * SIZE
        del result
        assert used() == before


def test_cuda_pinned_memory_is_the_hosts_and_managed_memory_the_gpus(torch, cupy):
    pinned = torch.ones(4).pin_memory()
    assert nn.add(pinned, pinned).tolist() == [2] * 4
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.ones(4, "float32")
    assert nn.add(managed, managed).tolist() == [2] * 4
    with pytest.raises(griffin.Error, match="add: y is on cpu, but x is on cuda:0"):
        nn.add(managed, pinned)
