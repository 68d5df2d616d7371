"""The curve calls as a Python program meets them: beside coincurve, and host to host on a GPU.

Usage: python -m bench.python_keys cpu|cuda

Both need coincurve, which checks the results. `cuda` takes its pinned memory from PyTorch. For one
core, run `cpu` with OMP_NUM_THREADS=1.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module, metadata
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from griffin import ec

from .timer import host_timer, medians

Rows: TypeAlias = NDArray[np.uint8]

coincurve = import_module("coincurve")


def random_scalars(rows: int) -> Rows:
    return np.random.default_rng().integers(0, 256, (rows, 32), dtype=np.uint8)


def check_keys(scalars: Rows, keys: Rows) -> None:
    for row in [*np.random.default_rng().integers(0, len(scalars), 200), -1]:
        expected = coincurve.PublicKey.from_valid_secret(scalars[row].tobytes()).format()
        if keys[row].tobytes() != expected:
            raise SystemExit(f"row {row} differs from coincurve's")


def race_coincurve() -> None:
    """The peer is the C functions in its wheel, less what it costs Python to call them."""
    native = import_module("coincurve._libsecp256k1")
    lib, ffi, context = native.lib, native.ffi, coincurve.GLOBAL_CONTEXT.ctx
    scalars = random_scalars(4096)
    points = ec.public_keys(random_scalars(len(scalars)))
    pairs = [(point.tobytes(), k.tobytes()) for point, k in zip(points, scalars, strict=True)]
    parsed, out = ffi.new("secp256k1_pubkey *"), ffi.new("unsigned char[33]")
    size = ffi.new("size_t *", 33)

    def create() -> None:
        for _, k in pairs:
            lib.secp256k1_ec_pubkey_create(context, parsed, k)
            lib.secp256k1_ec_pubkey_serialize(
                context, out, size, parsed, lib.SECP256K1_EC_COMPRESSED
            )

    def ecdh() -> None:
        for point, k in pairs:
            lib.secp256k1_ec_pubkey_parse(context, parsed, point, 33)
            lib.secp256k1_ecdh(context, out, parsed, k, ffi.NULL, ffi.NULL)

    def only_call() -> None:
        for _, k in pairs:
            lib.secp256k1_ec_seckey_verify(context, k)
            lib.secp256k1_ec_seckey_verify(context, k)

    check_keys(scalars, ec.public_keys(scalars))
    for (point, k), product in zip(pairs, ec.multiply(points, scalars), strict=True):
        if product.tobytes() != coincurve.PublicKey(point).multiply(k).format():
            raise SystemExit("a product differs from coincurve's")

    print(f"Constant time, {len(pairs)} rows, beside coincurve {metadata.version('coincurve')}:")
    races: list[tuple[str, Callable[[], object], Callable[[], None]]] = [
        ("k*G and pubkey_create", partial(ec.public_keys, scalars), create),
        ("k*P and ecdh", partial(ec.multiply, points, scalars), ecdh),
    ]
    for name, ours, theirs in races:
        mine, peer, calls = medians([host_timer(work) for work in (ours, theirs, only_call)], 9)
        each, peer_each = (1e6 * seconds / len(pairs) for seconds in (mine, peer - calls))
        print(f"  {name}: {each:.2f} and {peer_each:.2f} us a row, {peer_each / each:.2f} times")


def host_to_host(rows: int) -> None:
    torch = import_module("torch")

    def pinned(width: int) -> Rows:
        array: Rows = torch.empty((rows, width), dtype=torch.uint8, pin_memory=True).numpy()
        return array

    scalars, pinned_scalars = random_scalars(rows), pinned(32)
    pinned_scalars[:] = scalars
    table = ec.KeyTable(1 << 50, device="cuda")
    cases: list[tuple[str, Rows, Rows | None]] = [
        ("pageable, a new result", scalars, None),
        ("pageable, into out", scalars, np.zeros((rows, 33), np.uint8)),
        ("pinned, into out", pinned_scalars, pinned(33)),
    ]
    print(f"public_keys, {rows >> 20}M rows from host to host, on {torch.cuda.get_device_name()}:")
    for constant_time in (True, False):
        for name, source, out in cases:
            call = partial(
                ec.public_keys, source, table=table, constant_time=constant_time, out=out
            )
            if out is not None:
                out[:] = 0
            check_keys(scalars, call())
            (seconds,) = medians([host_timer(call)], 7)
            mode = "constant" if constant_time else "variable"
            print(f"  {mode} time, {name}: {rows / seconds / 1e6:.0f}M keys/s")


def main() -> None:
    if sys.argv[1:] == ["cpu"]:
        race_coincurve()
    elif sys.argv[1:] == ["cuda"]:
        for rows in (16 << 20, 64 << 20):
            host_to_host(rows)
    else:
        raise SystemExit(__doc__)


if __name__ == "__main__":
    main()
