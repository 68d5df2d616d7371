"""Made-up records, and a program that reports them in place of griffin."""

import json
import sys
from dataclasses import replace

from bench.perf.records import Record

KEYS = Record(
    time="2030-01-02T03:04:05+00:00",
    commit="abcdef012345",
    device="Test Card",
    processors=100,
    compute_capability=90,
    benchmark="public_keys",
    detail="64M keys",
    size=64 << 20,
    window=26,
    unit="Mkeys/s",
    rate=1100.0,
    seconds=0.06,
    mean_seconds=0.06,
    deviation_seconds=0.0006,
    runs=5,
    attempts=1,
    noisy=False,
    peers={"libsecp256k1, 16 threads": 0.4},
    ceilings={"multiplier": 1400.0},
    yardstick="multiplier",
    operations=4e11,
    bytes=5e10,
    verified="every row",
)
FEW_KEYS = replace(KEYS, detail="4M keys", size=4 << 20)
MATMUL = replace(
    KEYS,
    benchmark="matmul",
    detail="4096 x 4096 x 4096",
    unit="TFLOP/s",
    rate=600.0,
    peers={"cuBLASLt": 600.0},
    ceilings={"tensor cores": 800.0},
    yardstick="cuBLASLt",
)
BASELINE = [FEW_KEYS, KEYS, MATMUL]


def at_speed(record, share, **changes):
    """The same case at a share of its speed, beside unchanged peers and ceilings."""
    return replace(record, rate=record.rate * share, **changes)


def report(rate=600.0, **changes):
    """What `griffin bench --json` prints, with one case."""
    kernel = {"name": "gemm", "launches": 2, "seconds": 0.0002, "grid": [132, 1, 1]}
    kernel |= {"block": [384, 1, 1], "registers": 168, "shared_bytes": 2048, "occupancy": 0.25}
    case = {
        **{"benchmark": "matmul", "detail": MATMUL.detail, "settings": "", "size": 4096},
        **{"window": None, "unit": "TFLOP/s", "rate": rate, "seconds": 0.0002},
        **{"mean_seconds": 0.0002, "deviation_seconds": 1e-6, "runs": 3, "attempts": 1},
        **{"noisy": False, "operations": MATMUL.operations, "bytes": 1e8, "stages": {}},
        "peers": [
            {"name": "elsewhere", "rate": 1.0, "took_turns": False},
            {"name": "cuBLASLt", "rate": 600.0, "took_turns": True},
        ],
        "ceilings": [{"name": "tensor cores", "rate": 800.0, "took_turns": False}],
        "kernels": [kernel],
        "power": {"watts": 600.0, "celsius": 60.0, "megahertz": 1400.0, "throttled": True},
        "verified": "every row",
    }
    device = {"id": "cuda:0", "name": "Test Card", "processors": 100, "compute_capability": 80}
    device |= {"driver": "580.1", "toolkit": "13.0"}
    return {"version": 1, "device": device, "records": [case]} | changes


def write_program(path, body):
    path.write_text(f"#!{sys.executable} -S\nimport os, sys\n{body}\n")
    path.chmod(0o755)
    return path


def fake_griffin(folder, *reports, status=0):
    """Prints the next report on each call, and logs the call to `calls`."""
    return write_program(
        folder / "griffin",
        f"""
log = open({str(folder / "calls")!r}, "a+")
log.seek(0)
print({[json.dumps(each) for each in reports]!r}[len(log.readlines())])
print(os.environ["GRIFFIN_TUNING"], *sys.argv[1:], file=log, flush=True)
sys.exit({status})""",
    )
