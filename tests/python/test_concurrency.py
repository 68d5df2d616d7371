"""Calls among threads, forks and signals."""

import multiprocessing
import operator
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from curve_reference import N, public_key
from interrupts import interrupted, signalled

import griffin
from griffin import ec, nn


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_threads_share_a_packed_weight(kind):
    weight, rows = normal(96, 64) / 8, normal(8, 33, 64)
    packed = nn.PackedWeight(kind.put(weight))
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: kind.get(nn.linear(kind.put(x), packed)), [*rows] * 4)
    expected = [*(rows.astype(float) @ weight.T)] * 4
    np.testing.assert_allclose(list(results), expected, rtol=1e-5, atol=1e-5)


def test_the_gil_is_released():
    """With switching all but off, the other thread can run only while a call lets it."""
    x, go, ran = normal(256, 1024), threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    out, interval = np.empty_like(x), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        for _ in range(20_000):
            nn.gelu(x, out=out)
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_compute():
    x = normal(1024, 1024)
    expected = nn.silu(x)  # Large enough to start the library's threads.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(nn.silu, [x]).get(timeout=60), expected)
    np.testing.assert_array_equal(nn.silu(x), expected)


FORK_AFTER_PYTORCH = """
import os, signal, torch
torch.set_num_threads(2)
torch.ones(2**22).exp().sum()  # It starts OpenMP's threads, which the child will lack.
if os.fork() == 0:
    signal.alarm(60)
    import griffin, numpy
    assert griffin.nn.silu(numpy.ones((1024, 1024), "float32")).all()
    print(griffin.ec.public_keys(range(1, 20_001))[-1].tobytes().hex(), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_child_may_be_the_first_to_import_griffin():
    pytest.importorskip("torch")
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", FORK_AFTER_PYTORCH], env=environment)
    assert bytes.fromhex(output.decode()) == public_key(20_000)


def zeros(*shape, dtype=np.float32):
    """Its pages cost nothing until they are written."""
    return np.zeros(shape, dtype)


def curve_call(function, rows, *points, **options):
    scalars = np.full((rows, 32), 7, np.uint8)
    return lambda out: function(*points, scalars, out=out, **options), zeros(rows, 33, dtype="u1")


def attention_call(length):
    q = np.ones((1, 2, length, 64), np.float32)
    return lambda out: nn.attention(q, q, q, out=out), zeros(*q.shape)


def linear_call(rows, side):
    x, weight, bias = zeros(rows, side), zeros(side, side), np.ones(side, np.float32)
    return lambda out: nn.linear(x, weight, bias, out=out), zeros(rows, side)


# Each gives a call that takes a core many seconds, and an output none of whose rows starts with 0.
LONG_CALLS = {
    "public_keys": lambda: curve_call(ec.public_keys, 10**7),
    "variable time": lambda: curve_call(ec.public_keys, 10**7, constant_time=False),
    "multiply": lambda: curve_call(ec.multiply, 10**6, public_key(1)),
    "tweak_add": lambda: curve_call(ec.tweak_add, 10**7, public_key(1)),
    "attention": lambda: attention_call(2**16),
    "linear": lambda: linear_call(2**14, 2**13),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name):
    call, out = LONG_CALLS[name]()
    interrupted(lambda: call(out))
    assert not (out[..., 0] if out.dtype == np.uint8 else out).all()
    assert ec.public_keys([N - 1] * 5000)[-1].tobytes() == public_key(N - 1)


def test_ctrl_c_stops_the_building_of_a_table():
    table = ec.KeyTable(1, window=22)
    interrupted(table.build)
    interrupted(lambda: ec.public_keys([1], table=table, constant_time=False))  # It starts anew.
    assert ec.public_keys([1], table=table).tobytes() == public_key(1)


class Watched(list):
    def __iter__(self):
        self.iterator = super().__iter__()
        return self.iterator


def test_ctrl_c_stops_the_reading_of_a_list():
    scalars = Watched([N - 1] * 10**7)
    interrupted(lambda: ec.public_keys(scalars))
    assert operator.length_hint(scalars.iterator) > 0


@pytest.mark.parametrize("change", [list.pop, lambda scalars: scalars.append(1)])
def test_a_list_that_changes_while_it_is_read_is_refused(change):
    class Meddler:
        def __index__(self):
            change(scalars)
            return 1

    scalars = [Meddler(), 2, 3]
    with pytest.raises(ValueError, match="scalars changed its length"):
        ec.public_keys(scalars)


def test_a_signal_handler_that_returns_lets_the_call_finish_and_may_make_its_own():
    call, out = curve_call(ec.multiply, 20_000, public_key(1))
    inner = []
    with signalled(lambda *_: inner.append(ec.public_keys(range(1, 5001)))):
        call(out)
    assert inner[0][-1].tobytes() == public_key(5000)
    assert out.tobytes() == public_key(int.from_bytes(bytes([7] * 32))) * len(out)


def test_the_thread_count_can_be_set_and_restored():
    default = griffin.num_threads()
    try:
        griffin.set_num_threads(default + 3)
        assert griffin.num_threads() == default + 3
        with pytest.raises(griffin.Error, match="count is -1, but must be from 1 to 4096"):
            griffin.set_num_threads(-1)
    finally:
        griffin.set_num_threads(0)
    assert griffin.num_threads() == default
