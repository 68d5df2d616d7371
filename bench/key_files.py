#!/usr/bin/env python3
"""Times `griffin pubkeys` on large files of random keys, from the page cache to /dev/null.

For hex and for bin, it prints the median rate without the start-up, the whole time and the peak
memory. It then writes the output to a file, and checks its size and sampled rows.
"""

import argparse
import binascii
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from timer import timed

PRIME = 2**256 - 2**32 - 977
GENERATOR = (
    0x79BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798,
    0x483ADA7726A3C4655DA4FBFC0E1108A8FD17B448A68554199C47D08FFB10D4B8,
)
KEY_SIZE = 32
CHUNK_ROWS = 2**17
CHECKED_ROWS = 256

Point = tuple[int, int]


@dataclass(frozen=True)
class Spelling:
    name: str
    key_size: int
    result_size: int
    options: tuple[str, ...]

    def spell(self, values: bytes, size: int) -> bytes:
        return values if self.name == "bin" else binascii.hexlify(values, "\n", size) + b"\n"


SPELLINGS = {
    "hex": Spelling("hex", 65, 67, ()),
    "bin": Spelling("bin", 32, 33, ("--input-format", "bin", "--output-format", "bin")),
}


@dataclass(frozen=True)
class Run:
    seconds_running: float  # Without the start-up of CUDA and MPI.
    seconds: float  # From the command's start to its end.
    peak_bytes: int  # Of the largest process.
    stats: str


def add(p: Point, q: Point) -> Point:
    rise, run = (3 * p[0] ** 2, 2 * p[1]) if p == q else (q[1] - p[1], q[0] - p[0])
    slope = rise * pow(run, -1, PRIME)
    x = (slope**2 - p[0] - q[0]) % PRIME
    return x, (slope * (p[0] - x) - p[1]) % PRIME


def public_key(key: bytes) -> bytes:
    point = GENERATOR
    for bit in f"{int.from_bytes(key, 'big'):b}"[1:]:
        point = add(point, point)
        if bit == "1":
            point = add(point, GENERATOR)
    return bytes([2 + point[1] % 2]) + point[0].to_bytes(KEY_SIZE, "big")


def write_chunk(path: Path, spelling: Spelling, rows: range) -> None:
    keys = random.Random(rows.start).randbytes(len(rows) * KEY_SIZE)
    with path.open("r+b") as file:
        file.seek(rows.start * spelling.key_size)
        file.write(spelling.spell(keys, KEY_SIZE))


def make_keys(path: Path, spelling: Spelling, rows: int) -> None:
    path.touch()
    chunks = [range(first, min(first + CHUNK_ROWS, rows)) for first in range(0, rows, CHUNK_ROWS)]
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(write_chunk, path, spelling, chunk) for chunk in chunks]:
            job.result()


def is_right(keys: Path, results: Path, spelling: Spelling, row: int) -> bool:
    with keys.open("rb") as key_file, results.open("rb") as result_file:
        key = os.pread(key_file.fileno(), spelling.key_size, row * spelling.key_size)
        result = os.pread(result_file.fileno(), spelling.result_size, row * spelling.result_size)
    expected = public_key(key if spelling.name == "bin" else bytes.fromhex(key.decode()))
    return result == spelling.spell(expected, len(expected))


def check(keys: Path, results: Path, spelling: Spelling, rows: int) -> None:
    if results.stat().st_size != rows * spelling.result_size:
        sys.exit(f"the output has {results.stat().st_size} bytes for {rows} keys")
    sample = [0, rows - 1, *random.choices(range(rows), k=CHECKED_ROWS - 2)]
    with ProcessPoolExecutor() as pool:
        jobs = {row: pool.submit(is_right, keys, results, spelling, row) for row in sample}
        if wrong := [row for row, job in jobs.items() if not job.result()]:
            sys.exit(f"the output is wrong at index {wrong[0]}")


def run(command: list[str]) -> Run:
    def to_the_end() -> tuple[str, int, int]:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr is not None
            stats = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        return stats, status, usage.ru_maxrss * 1024

    (stats, status, peak_bytes), seconds = timed(to_the_end)
    running = re.search(r"(?:running|total) +([0-9.]+) s,", stats)
    if status != 0 or running is None:
        sys.exit(f"{shlex.join(command)} failed:\n{stats}")
    return Run(float(running[1]), seconds, peak_bytes, stats)


def report(label: str, rows: int, runs: list[Run]) -> None:
    rates = [rows / max(run.seconds_running, 1e-3) / 1e6 for run in runs]
    print(
        f"{label}: {statistics.median(rates):.1f}M keys/s without the start-up "
        f"({min(rates):.1f} to {max(rates):.1f} in {len(runs)} runs), "
        f"{statistics.median(run.seconds for run in runs):.2f} s in all, "
        f"peak {max(run.peak_bytes for run in runs) / 1e6:.0f} MB",
        flush=True,
    )


def measure(arguments: argparse.Namespace, spelling: Spelling, folder: Path) -> None:
    keys, results = folder / "keys", folder / "results"
    make_keys(keys, spelling, arguments.rows)
    for ranks in arguments.ranks:
        launcher = [*shlex.split(arguments.launcher), "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, arguments.griffin, "pubkeys", str(keys), *spelling.options]
        command += [f"--{arguments.timing}-time", "--device", arguments.device, "--stats", "-o"]
        label = f"{spelling.name} to {spelling.name}, {arguments.rows} keys, ranks: {ranks}"
        runs = [run([*command, os.devnull]) for _ in range(arguments.repeats)]
        if runs:
            report(label, arguments.rows, runs)
        runs.append(run([*command, str(results)]))
        check(keys, results, spelling, arguments.rows)
        results.unlink()
        report(f"  to a file, {CHECKED_ROWS} rows checked", arguments.rows, runs[-1:])
        if arguments.stages:
            print(runs[0].stats, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--griffin", default="build/griffin", help="the program")
    parser.add_argument("--rows", type=int, default=128 * 2**20)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--timing", choices=["constant", "variable"], default="constant")
    parser.add_argument("--formats", nargs="+", choices=SPELLINGS, default=list(SPELLINGS))
    parser.add_argument("--ranks", nargs="+", type=int, default=[1], help="MPI ranks to try")
    parser.add_argument("--launcher", default="mpirun --bind-to none")
    parser.add_argument("--repeats", type=int, default=3, help="runs to /dev/null")
    parser.add_argument("--folder", help="for the files, which take 132 bytes a row")
    parser.add_argument("--stages", action="store_true", help="print the first run's --stats")
    arguments = parser.parse_args()
    for name in arguments.formats:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            measure(arguments, SPELLINGS[name], Path(folder))


if __name__ == "__main__":
    main()
