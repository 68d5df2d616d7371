"""The whole jobs from Python on one core, beside the same jobs written with coincurve.

Usage: OMP_NUM_THREADS=1 python -m bench.python_jobs

Both sides start from lists of bytes, take turns, and are timed by the process's CPU time. Their
results must be equal.
"""

import hashlib
import hmac
import random
import statistics
import time
from collections.abc import Callable, Iterator
from importlib import import_module, metadata
from typing import NamedTuple

from griffin import ec

coincurve = import_module("coincurve")
PublicKey, PublicKeyXOnly = coincurve.PublicKey, coincurve.PublicKeyXOnly

ROWS = 2048
ROUNDS = 5
RANDOM = random.Random(1)


class Job(NamedTuple):
    name: str
    ours: Callable[[], bytes]
    theirs: Callable[[], bytes]
    rows: int = ROWS


def noise(size: int, rows: int = ROWS) -> list[bytes]:
    return [RANDOM.randbytes(size) for _ in range(rows)]


def random_keys(rows: int = ROWS) -> list[bytes]:
    return [key.tobytes() for key in ec.public_keys(noise(32, rows))]


def tagged(tag: str) -> Callable[[bytes], bytes]:
    prefix = hashlib.sha256(tag.encode()).digest() * 2
    return lambda message: hashlib.sha256(prefix + message).digest()


def key_jobs() -> Iterator[Job]:
    keys, (code,), tap_tweak = random_keys(), noise(32, 1), tagged("TapTweak")
    parent = PublicKey(keys[0])

    def derive(index: int) -> bytes:
        digest = hmac.digest(code, keys[0] + index.to_bytes(4), "sha512")
        return bytes(parent.add(digest[:32]).format())

    def taproot(key: bytes) -> bytes:
        point = PublicKeyXOnly(key[1:])
        point.tweak_add(tap_tweak(key[1:]))
        return bytes(point.format())

    def add(group: list[bytes]) -> bytes:
        return bytes(PublicKey.combine_keys([PublicKey(key) for key in group]).format())

    def derive_job(rows: int) -> Job:
        return Job(
            "derive_children",
            lambda: ec.derive_children(keys[0], code, range(rows)).tobytes(),
            lambda: b"".join(map(derive, range(rows))),
            rows,
        )

    yield derive_job(4 * ROWS)
    yield derive_job(32 * ROWS)  # It repays a wider table.
    yield Job(
        "taproot_output_keys",
        lambda: ec.taproot_output_keys(keys).tobytes(),
        lambda: b"".join(map(taproot, keys)),
    )
    yield Job(
        "sum_points, 4 a group",
        lambda: ec.sum_points(keys, range(0, ROWS + 1, 4)).tobytes(),
        lambda: b"".join(add(keys[i : i + 4]) for i in range(0, ROWS, 4)),
        ROWS // 4,
    )
    yield Job(
        "convert, decompressing",
        lambda: ec.convert(keys, "uncompressed").tobytes(),
        lambda: b"".join(PublicKey(key).format(compressed=False) for key in keys),
    )


def signature_jobs() -> Iterator[Job]:
    signers, digests = [coincurve.PrivateKey(k) for k in noise(32)], noise(32)
    keys = [signer.public_key.format() for signer in signers]
    xs = [key[1:] for key in keys]
    pairs = list(zip(signers, digests, strict=True))
    schnorr = [signer.sign_schnorr(digest) for signer, digest in pairs]
    recoverable = [signer.sign_recoverable(digest, hasher=None) for signer, digest in pairs]
    compact = [signature[:64] for signature in recoverable]
    der = [signer.sign(digest, hasher=None) for signer, digest in pairs]  # It takes no other form.

    yield Job(
        "verify_schnorr",
        lambda: ec.verify_schnorr(xs, digests, schnorr).tobytes(),
        lambda: bytes(map(lambda x, m, s: PublicKeyXOnly(x).verify(s, m), xs, digests, schnorr)),
    )
    yield Job(
        "verify_ecdsa",
        lambda: ec.verify_ecdsa(keys, digests, compact).tobytes(),
        lambda: bytes(map(lambda k, m, s: PublicKey(k).verify(s, m, None), keys, digests, der)),
    )
    yield Job(
        "recover",
        lambda: ec.recover(digests, recoverable).tobytes(),
        lambda: b"".join(
            PublicKey.from_signature_and_message(signature, digest, None).format()
            for signature, digest in zip(recoverable, digests, strict=True)
        ),
    )


def scan_job(label_count: int) -> Job:
    """Two outputs a transaction, and one payment in all."""
    tweaks, outputs = random_keys(), [key[1:] for key in random_keys(2 * ROWS)]
    (scan_key,), (spend_key,) = noise(32, 1), random_keys(1)
    spend, labels = PublicKey(spend_key), range(label_count)
    hash_label, hash_secret = tagged("BIP0352/Label"), tagged("BIP0352/SharedSecret")
    points = {PublicKey.from_secret(hash_label(scan_key + m.to_bytes(4))).format() for m in labels}

    def candidate(tweak: bytes) -> tuple[bytes, bytes]:
        t = hash_secret(PublicKey(tweak).multiply(scan_key).format() + bytes(4))
        return t, spend.add(t).format()

    def scan(row: int) -> bytes:
        t, key = candidate(tweaks[row])
        own = outputs[2 * row : 2 * row + 2]
        if key[1:] in own:
            return t
        if points:  # -O - P is the negative of O + P, which saves parsing O twice.
            plus, minus = PublicKey(key), PublicKey(bytes([key[0] ^ 1]) + key[1:])
            for output in (PublicKey(b"\x02" + x) for x in own):
                first = PublicKey.combine_keys([output, minus]).format()
                second = PublicKey.combine_keys([output, plus]).format()
                if first in points or bytes([second[0] ^ 1]) + second[1:] in points:
                    return t
        return b""

    outputs[-1] = candidate(tweaks[-1])[1][1:]
    offsets = range(0, 2 * ROWS + 1, 2)
    return Job(
        f"scan_silent_payments, {label_count} labels",
        lambda: ec.scan_silent_payments(
            tweaks, outputs, offsets, scan_key, spend_key, labels
        ).tweaks.tobytes(),
        lambda: b"".join(map(scan, range(ROWS))),
    )


def index_job() -> Job:
    keys, outpoints, hash_inputs = random_keys(2 * ROWS), noise(36), tagged("BIP0352/Inputs")

    def tweak(row: int) -> bytes:
        total = PublicKey.combine_keys([PublicKey(key) for key in keys[2 * row : 2 * row + 2]])
        return bytes(total.multiply(hash_inputs(outpoints[row] + total.format())).format())

    return Job(
        "silent_payment_tweaks, 2 keys each",
        lambda: ec.silent_payment_tweaks(keys, range(0, 2 * ROWS + 1, 2), outpoints).tobytes(),
        lambda: b"".join(map(tweak, range(ROWS))),
    )


def race(job: Job) -> str:
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(ROUNDS):
        results = set()
        for work, seconds in zip((job.ours, job.theirs), times, strict=True):
            start = time.process_time()
            results.add(work())
            seconds.append(time.process_time() - start)
        if len(results) != 1:
            raise SystemExit(f"{job.name}: the results differ from coincurve's")
    ours, theirs = (job.rows / statistics.median(seconds) for seconds in times)
    return (
        f"{job.name:<36}{job.rows:>6} rows {ours:>9,.0f}/s {theirs:>9,.0f}/s {ours / theirs:>6.2f}x"
    )


def main() -> None:
    print(f"Griffin, coincurve {metadata.version('coincurve')}, and their ratio:")
    for job in (*key_jobs(), *signature_jobs(), scan_job(0), scan_job(100), index_job()):
        print(race(job), flush=True)


if __name__ == "__main__":
    main()
