"""Measures a machine, and keeps the result as its baseline."""

import importlib.util
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from . import ROOT, PerfError
from .gate import Rules, judge
from .nsight import add_profile
from .records import Record, file_stem, read_csv, write_csv
from .report import Bench, Report, parse_report, to_records

OVERALL_TOLERANCE = 0.01  # Noise averages out over all cases, so a small loss there is real.
CPU_PASSES = 3  # Other guests on the same cores move a ratio for minutes at a time.


def find_baseline(folder: Path, machine: str) -> list[Record]:
    """Empty if there is none."""
    path = folder / f"{file_stem(machine)}.csv"
    if not path.exists():
        return []
    baseline = read_csv(path)
    if baseline[0].machine != machine:
        raise PerfError(f"{path} is the baseline of {baseline[0].machine}, and not of {machine}")
    return baseline


def shares_of_best(baseline: Sequence[Record], records: Sequence[Record]) -> dict[str, float]:
    """Of the cases that are behind the best they have been. Raises if the records are too slow."""
    verdicts = judge(baseline, records, Rules(from_best=True))
    changes = {verdict.key: verdict.change for verdict in verdicts if verdict.change}
    losses = [str(verdict) for verdict in verdicts if verdict.failed]
    overall = statistics.geometric_mean(changes.values() or [1.0])
    if overall < 1 - OVERALL_TOLERANCE:
        losses.append(f"All cases together are {1 - overall:.1%} slower.")
    if losses:
        refusal = (
            f"the baseline of {records[0].machine} stays. --accept-slower replaces it despite:"
        )
        raise PerfError("\n".join([refusal, *losses]))
    shares = {old.key: changes[old.key] * (old.share_of_best or 1) for old in baseline}
    return {key: share for key, share in shares.items() if share < 1}


def keep(records: Sequence[Record], folder: Path, accept_slower: bool) -> None:
    machine = records[0].machine
    shares = {} if accept_slower else shares_of_best(find_baseline(folder, machine), records)
    records = [replace(record, share_of_best=shares.get(record.key)) for record in records]
    path = folder / f"{file_stem(machine)}.csv"
    write_csv(path, records)
    print(f"The baseline of {machine} is now {path}")


def add_pytorch(report: Report, with_compiler: bool, results: Path) -> None:
    """In a process of its own, and saving each case, so that a crash loses only what is left."""
    if importlib.util.find_spec("torch") is None:
        raise PerfError(f"{sys.executable} does not have it")
    command = [sys.executable, str(ROOT / "bench/peers/pytorch.py"), "--add-peers"]
    command += ["--compile"] * with_compiler
    with (
        save(report, results)[1].with_suffix(".json").open() as saved,
        subprocess.Popen(command, stdin=saved, stdout=subprocess.PIPE) as process,
    ):
        for line in process.stdout or ():
            report.update(parse_report(line))
            save(report, results)
    if process.returncode != 0:
        raise PerfError(f"it ended with status {process.returncode}")


@contextmanager
def optional_step(name: str, consequence: str) -> Iterator[None]:
    start = time.monotonic()
    try:
        yield
    except PerfError as error:
        print(f"{consequence}: {error}", flush=True)
    else:
        print(f"{name} took {time.monotonic() - start:.1f} s", flush=True)


def save(report: Report, folder: Path) -> tuple[list[Record], Path]:
    records = to_records(report)
    path = folder / f"{file_stem(records[0].machine)}.csv"
    write_csv(path, records)
    path.with_suffix(".json").write_text(json.dumps(report, indent=2) + "\n")
    return records, path


def summary(record: Record) -> str:
    notes = [f"{record.rate / rate:.0%} of {name}" for name, rate in record.ceilings.items()]
    if record.peers:
        name, rate = max(record.peers.items(), key=lambda peer: peer[1])
        notes.append(f"{record.rate / rate:.2f} times {name}")
    notes += ["NOISY"] * record.noisy + ["throttled"] * bool(record.throttled)
    speed = f"{record.rate:.4g} {record.unit} ±{record.variation:.1%}"
    return f"{record.key:<72}{speed:>26}  {'; '.join(notes)}"


def median_passes(reports: Sequence[Report]) -> Report:
    """Each case from the pass in which its ratio was the median."""
    passes: dict[str, list[tuple[float, Report]]] = {}
    for report in reports:
        for record, case in zip(to_records(report), report["records"], strict=True):
            passes.setdefault(record.key, []).append((record.ratio, case))
    cases = []
    for results in passes.values():
        results.sort(key=lambda result: result[0])
        ratio, case = results[len(results) // 2]
        cases.append(case | {"slowest_share": results[0][0] / ratio})
    return reports[0] | {"records": cases}


def measure_all(
    bench: Bench, names: Sequence[str], results: Path, profile: bool, with_compiler: bool
) -> list[Record]:
    """Saves the report after each step, so that an interruption loses only the last."""
    report, succeeded = bench.run(names)
    save(report, results)
    if succeeded and not names and not report["device"]["compute_capability"]:
        later, outcomes = zip(*(bench.run(names) for _ in range(CPU_PASSES - 1)), strict=True)
        report, succeeded = median_passes([report, *later]), all(outcomes)
        save(report, results)
    with optional_step("PyTorch", "PyTorch is missing among the peers"):
        add_pytorch(report, with_compiler, results)
    if profile:
        with optional_step("Profiling", "The profile's columns are empty"):
            add_profile(report, bench, names)
    records, path = save(report, results)
    print(*map(summary, records), f"Wrote {path} and {path.with_suffix('.json')}", sep="\n")
    if not succeeded:
        raise PerfError("a benchmark failed, so this run is no baseline")
    return records
