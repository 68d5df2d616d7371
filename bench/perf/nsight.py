"""Adds Nsight Compute's counters to a report, from a run of their own."""

import csv
import math
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import PerfError
from .report import Bench, Report, parse_report

METRICS = {
    "sm_percent": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "dram_percent": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "instructions": "smsp__inst_executed.sum",
    "load_efficiency_percent": "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct",
    "store_efficiency_percent": "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct",
    "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
}

# The program turns the profiler on for one launch a case. ncu's default would lock the clocks.
OPTIONS = ["--profile-from-start", "off", "--clock-control", "none"]
OUTPUT_OPTIONS = ["--csv", "--page", "raw", "--print-units", "base"]

Launch = dict[str, str]


def _counter(text: str | None) -> float | None:
    try:
        number = float((text or "").replace(",", ""))
    except ValueError:  # "n/a"
        return None
    return number if math.isfinite(number) else None


def parse_launches(log: str) -> list[Launch]:
    """The row under the header has the units, and no ID."""
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    return [row for row in rows if row.get("ID")]


def _run_profiler(bench: Bench, names: Sequence[str]) -> tuple[Report, list[Launch]]:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin"
    ncu = shutil.which("ncu") or shutil.which("ncu", path=toolkit)
    if ncu is None:
        raise PerfError(f"Nsight Compute (ncu) is neither on the path nor in {toolkit}")
    with tempfile.NamedTemporaryFile("r") as log_file:
        options = [*OPTIONS, "--metrics", ",".join(METRICS.values()), *OUTPUT_OPTIONS]
        result = subprocess.run(
            [ncu, *options, "--log-file", log_file.name, *bench.command(names)],
            capture_output=True,
            env=bench.environment() | {"LC_ALL": "C"},
            check=False,
        )
        log = Path(log_file.name).read_text(errors="replace")
    said = [
        *log.splitlines(),
        *(result.stdout + result.stderr).decode(errors="replace").splitlines(),
    ]
    errors = [line.removeprefix("==ERROR==").strip() for line in said if "==ERROR==" in line]
    if errors or result.returncode != 0:
        raise PerfError(f"ncu failed: {errors[0] if errors else f'status {result.returncode}'}")
    return parse_report(result.stdout), parse_launches(log)


def add_profile(report: Report, bench: Bench, names: Sequence[str]) -> None:
    """Raises PerfError with the reason if there are no counters to be had."""
    if not any(case["kernels"] for case in report["records"]):
        raise PerfError("no case launched a kernel on a GPU")
    profiled, launches = _run_profiler(bench, names)

    def identity(case: Report) -> tuple[str, ...]:
        return case["benchmark"], case["detail"], *(each["name"] for each in case["kernels"][:1])

    cases = [case for case in profiled["records"] if case["kernels"]]
    if len(cases) != len(launches):
        raise PerfError(f"ncu reported {len(launches)} launches for {len(cases)} cases")
    counters = {}
    for case, launch in zip(cases, launches, strict=True):
        grid = [int(size) for size in re.findall(r"\d+", launch.get("Grid Size", ""))]
        if grid and grid != case["kernels"][0]["grid"]:
            raise PerfError(f"ncu's launches are out of step at {': '.join(identity(case))}")
        counters[identity(case)] = {
            name: _counter(launch.get(metric)) for name, metric in METRICS.items()
        }
    for case in report["records"]:
        case["profile"] = counters.get(identity(case))
