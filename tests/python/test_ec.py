"""griffin.ec against Python's integers."""

import os
import random
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from curve_reference import N, public_key
from hypothesis import given
from hypothesis import strategies as st
from kinds import require_gpu

import griffin
from griffin import ec

SCALARS = [1, 2, N - 1, *(random.Random(seed).randrange(1, N) for seed in range(5))]
KEYS = [public_key(scalar) for scalar in SCALARS]
FORMATS = ["compressed", "uncompressed", "xonly"]


def as_array(values):
    rows = [value.to_bytes(32) if isinstance(value, int) else value for value in values]
    return np.array([list(row) for row in rows], np.uint8)


def as_list(array):
    return [row.tobytes() for row in array]


@pytest.mark.parametrize("format", FORMATS)
def test_arrays_of_every_kind(kind, format):
    # The points are 7·G, 8·G and so on, so that their multiples and sums are public keys too.
    pairs = list(enumerate(SCALARS, 7))
    points = kind.put(as_array(public_key(p, "uncompressed") for p, _ in pairs))
    scalars = kind.put(as_array(SCALARS))
    for result, expected in (
        (ec.public_keys(scalars, format), SCALARS),
        (ec.multiply(points, scalars, format), [p * k for p, k in pairs]),
        (ec.multiply(points, scalars[3], format), [p * SCALARS[3] for p, _ in pairs]),
        (ec.tweak_add(points, scalars, format), [p + k for p, k in pairs]),
        (ec.tweak_add(points[0], scalars, format), [7 + k for k in SCALARS]),
    ):
        assert kind.holds(result)
        assert as_list(kind.get(result)) == [public_key(k, format) for k in expected]


def test_an_invalid_row_raises_or_is_masked(kind):
    scalars = kind.put(as_array([1, 2, N, 0]))
    with pytest.raises(ValueError, match="public_keys: row 2: the scalar is out of range"):
        ec.public_keys(scalars)
    keys, valid = ec.public_keys(scalars, return_mask=True)
    assert kind.holds(valid)
    assert kind.get(valid).dtype == bool
    assert kind.get(valid).tolist() == [True, True, False, False]
    assert as_list(kind.get(keys)) == [*KEYS[:2], bytes(33), bytes(33)]


def test_no_rows(kind):
    assert tuple(ec.public_keys(kind.put(np.empty((0, 32), np.uint8))).shape) == (0, 33)
    assert ec.multiply([], [], "xonly").shape == (0, 32)


edges = st.sampled_from([0, N, 2**255, 2**256, -(2**256)]).flatmap(
    lambda edge: st.integers(edge - 2, edge + 2)
)


@given(st.lists(st.integers(1, N - 1) | st.integers() | edges, max_size=4))
def test_any_list_of_ints(scalars):
    keys, valid = ec.public_keys(scalars, return_mask=True)
    assert valid.tolist() == [0 < k < N for k in scalars]
    assert as_list(keys) == [public_key(k) if 0 < k < N else bytes(33) for k in scalars]


def test_lists_and_single_values():
    two = (2).to_bytes(32)
    forms = (2, two, bytearray(two), memoryview(two), np.int64(2), np.frombuffer(two, np.uint8))
    assert as_list(ec.public_keys(forms)) == [KEYS[1]] * len(forms)
    assert as_list(ec.public_keys(range(1, 3))) == KEYS[:2]
    for format in FORMATS:
        point = public_key(1, format)
        assert as_list(ec.multiply(point, SCALARS)) == KEYS
        assert as_list(ec.multiply([point, point], two)) == [KEYS[1]] * 2
        assert as_list(ec.tweak_add(point, 0)) == KEYS[:1]
    for integer in (2, np.int64(2)):
        assert as_list(ec.multiply(as_array(KEYS[:1]), integer)) == KEYS[1:2]


def test_strided_host_arrays_and_out():
    wide = np.hstack([as_array(SCALARS)] * 2)
    out = np.empty((len(KEYS), 33), np.uint8)
    assert ec.public_keys(wide[::-1, 32:], out=out) is out
    assert as_list(out) == KEYS[::-1]
    assert as_list(ec.public_keys(np.asfortranarray(wide[:, :32]))) == KEYS
    assert as_list(ec.multiply(KEYS[0], wide[3, :32].repeat(2)[::2])) == KEYS[3:4]
    assert ec.public_keys(SCALARS, out=out) is out
    assert as_list(out) == KEYS


@pytest.mark.parametrize(
    "options", [{"constant_time": False}, {"verify": "all"}, {"verify": "none"}], ids=str
)
def test_options(options):
    assert as_list(ec.public_keys(SCALARS, **options)) == KEYS


@pytest.mark.parametrize(("choice", "mode"), [(None, b"constant time"), (False, b"variable time")])
def test_none_does_not_select_variable_time(choice, mode):
    program = f"import griffin; griffin.ec.public_keys([1], constant_time={choice})"
    environment = os.environ | {"GRIFFIN_LOG": "debug"}
    command = [sys.executable, "-c", program]
    assert mode in subprocess.check_output(command, env=environment, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("device", ["cpu", "cpu,cpu", "cuda:0", "cuda:0,cpu"])
def test_devices_and_tables_shared_by_threads(device):
    if "cuda" in device:
        require_gpu()
    assert as_list(ec.multiply(KEYS[0], SCALARS, device=device)) == KEYS
    table = ec.KeyTable(1000, device=device, window=8)
    assert (table.device, table.window, table.nbytes) == (device, 8, 2**18)

    def derive(index):
        return as_list(ec.public_keys(SCALARS * 9, table=table, constant_time=index % 4 == 3))

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(derive, range(8))
    assert list(results) == [KEYS * 9] * 8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ec.multiply([KEYS[0], bytes(33)], 1), "multiply: row 1: the point is not"),
        (lambda: ec.tweak_add(KEYS[0], [1, N - 1]), "row 1: the result is the point at infinity"),
        (lambda: ec.public_keys([1, bytes(31)]), "row 1 of scalars has 31 bytes, but must have 32"),
        (lambda: ec.multiply([bytes(3)], 1), "row 0 of points has 3 bytes, .* 33, 65 or 32"),
        (lambda: ec.multiply([KEYS[0], bytes(64)], 1), "row 1 of points has 64 bytes"),
        (lambda: ec.multiply(KEYS, [1, 2]), r"scalars has shape \[2, 32\]"),
        (lambda: ec.public_keys(1), r"scalars has shape \[32\], but must have \[rows, 32\]"),
        (lambda: ec.public_keys(np.ones((2, 32), int)), "scalars is int64, but must be uint8"),
        (lambda: ec.public_keys([1], "hex"), "format is 'hex'"),
        (lambda: ec.public_keys([1], verify="some"), "verify is 'some'"),
        (lambda: ec.public_keys([1], device="tpu"), "tpu"),
        (lambda: ec.KeyTable(1, window=99), "window is 99"),
        (lambda: ec.KeyTable(1, max_memory=1), "max_memory"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(griffin.Error, match=message):
        call()


SECRET = SCALARS[-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: ec.public_keys([SECRET, SECRET << 256]),
        lambda: ec.public_keys([-SECRET]),
        lambda: ec.public_keys([f"{SECRET:x}00"]),
        lambda: ec.public_keys([f"{SECRET:x}"[:-1] + "g"]),
        lambda: ec.scan_silent_payments([], [], [0], f"{SECRET:x}00", KEYS[0]),
        lambda: ec.scan_silent_payments([], [], [0], KEYS[0][1:], SECRET.to_bytes(32)),
        lambda: ec.public_keys(f"{SECRET:x}"),
        lambda: ec.public_keys([[SECRET]]),
        lambda: ec.public_keys([f"{SECRET:x}".encode()]),
        lambda: ec.public_keys(np.array([[SECRET]])),
        lambda: ec.public_keys([SECRET], format=SECRET),
        lambda: ec.public_keys([1], f"{SECRET:x}"),
        lambda: ec.multiply([SECRET], KEYS[:1]),
    ],
)
def test_no_error_shows_a_scalar(call):
    with pytest.raises((TypeError, ValueError)) as caught:
        call()
    report = "".join(traceback.format_exception(caught.value))
    assert str(SECRET)[:12] not in report
    assert f"{SECRET:x}"[:12] not in report


def test_the_copy_of_a_list_is_wiped():
    command = [sys.executable, Path(__file__).with_name("count_copies.py"), str(SECRET)]
    *after_calls, after_a_copy = map(int, subprocess.check_output(command).split())
    assert after_calls == [0, 0, 0]
    assert after_a_copy >= 200
