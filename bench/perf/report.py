"""Runs `griffin bench --json`, and turns what it reports into records."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from . import ROOT, PerfError
from .records import Record, check_version

Report = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    program: Path
    device: str

    def command(self, names: Sequence[str]) -> list[str]:
        return [
            str(self.program),
            "bench",
            *(names or ["--all"]),
            "--device",
            self.device,
            "--json",
        ]

    def environment(self) -> dict[str, str]:
        """Baselines are shared between machines, so no user's tuning may enter them."""
        environment = os.environ | {"GRIFFIN_TUNING": "off"}
        carried = self.program.parent / "lib"  # A bundle's.
        if carried.is_dir():
            search = [str(carried), environment.get("LD_LIBRARY_PATH", "")]
            environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, search))
        return environment

    def run(self, names: Sequence[str]) -> tuple[Report, bool]:
        """The report, and whether every benchmark succeeded. The program says why one did not."""
        if not self.program.is_file():
            raise PerfError(f"{self.program} is missing. Build it with: make build")
        started = datetime.now(UTC).isoformat(timespec="seconds")
        command = [*self.command(names), "--power"]
        result = subprocess.run(
            command, stdout=subprocess.PIPE, env=self.environment(), check=False
        )
        if not result.stdout:
            raise PerfError(f"{self.program} gave no report, and status {result.returncode}")
        report = parse_report(result.stdout) | {"time": started, "commit": current_commit()}
        return report, result.returncode == 0


def parse_report(text: bytes) -> Report:
    try:
        report: Report = json.loads(text)
        check_version(report["version"])
    except (ValueError, KeyError, TypeError) as error:
        raise PerfError(f"the program's report can't be read: {error}") from None
    return report


def git(*arguments: str, folder: Path = ROOT) -> bytes | None:
    """Its output, or None without git or a repository."""
    try:
        result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError:
        return None
    return result.stdout if result.returncode == 0 else None


def current_commit() -> str:
    carried = ROOT / "COMMIT"  # A bundle's.
    if carried.is_file():
        return carried.read_text().strip()
    commit = git("rev-parse", "--short=12", "HEAD")
    if commit is None:
        return "unknown"
    changes = git("status", "--porcelain", "--untracked-files=no", "--", ".", ":!docs")
    return commit.decode().strip() + ("-dirty" if changes else "")


def _yardstick(case: Report) -> str:
    """A peer that took turns with Griffin met the same noise. Failing that, a ceiling serves."""
    figures = [peer for peer in case["peers"] if peer["took_turns"]] + case["ceilings"]
    return str(figures[0]["name"]) if figures else ""


def _longest_kernel(case: Report) -> dict[str, Any]:
    if not case["kernels"]:
        return {}
    kernel = case["kernels"][0]
    return {
        "kernel": kernel["name"],
        "kernel_launches": kernel["launches"],
        "kernel_seconds": kernel["seconds"],
        **{name: "x".join(map(str, kernel[name])) for name in ("grid", "block")},
        **{name: kernel[name] for name in ("registers", "shared_bytes", "occupancy")},
    }


def _to_record(report: Report, case: Report) -> Record:
    device = report["device"]
    return Record(
        time=report["time"],
        commit=report["commit"],
        device=device["name"],
        processors=device["processors"],
        compute_capability=device["compute_capability"],
        driver=device["driver"] or "",
        toolkit=device["toolkit"] or "",
        pytorch=report.get("pytorch", ""),
        peers={peer["name"]: peer["rate"] for peer in case["peers"]},
        ceilings={ceiling["name"]: ceiling["rate"] for ceiling in case["ceilings"]},
        yardstick=_yardstick(case),
        **{
            name: value
            for name, value in case.items()
            if name in Record.__annotations__ and name not in ("peers", "ceilings")
        },
        **_longest_kernel(case),
        **(case["power"] or {}),
        **(case.get("profile") or {}),
    )


def to_records(report: Report) -> list[Record]:
    records = []
    for case in report["records"]:
        try:
            records.append(_to_record(report, case))
        except ValueError as error:
            raise PerfError(f"{case['benchmark']}: {case['detail']}: {error}") from None
    if not records:
        raise PerfError(f"no case ran on {report['device']['name']}")
    return records
