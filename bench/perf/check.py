"""perf-check and release-check: measure, judge, and measure again what failed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from . import PerfError
from .baseline import find_baseline
from .gate import FLOORS, RELEASE_FLOORS, Outcome, Rules, Verdict, judge, judge_floors
from .records import Record
from .report import Bench, to_records

MOST_RETRIES = 2


def measure(bench: Bench, names: Sequence[str]) -> list[Record]:
    report, succeeded = bench.run(names)
    if not succeeded:
        raise PerfError("a benchmark failed")
    return to_records(report)


def concern(verdict: Verdict) -> int:
    return 2 if verdict.failed else int(verdict.doubtful)


def check(
    source: Bench | list[Record], names: Sequence[str], baselines: Path, release: bool
) -> bool:
    """Whether the gate is passed, by records that are measured now or were before."""
    records = measure(source, names) if isinstance(source, Bench) else source
    measured = {record.benchmark for record in records}
    if absent := [name for name in names if name not in measured]:
        raise PerfError(f"no case of {' or '.join(absent)} ran")
    machine = records[0].machine
    baseline = find_baseline(baselines, machine)

    def verdicts_on(records: list[Record], names: Sequence[str]) -> list[Verdict]:
        verdicts = judge(baseline, records, Rules(allow_for_noise=not release)) if baseline else []
        verdicts += judge_floors(records, RELEASE_FLOORS if release else FLOORS)
        return [verdict for verdict in verdicts if not names or verdict.benchmark in names]

    verdicts = verdicts_on(records, names)
    for _ in range(MOST_RETRIES):
        # A slip shows every time, and a busy neighbour seldom does.
        again = sorted({verdict.benchmark for verdict in verdicts if concern(verdict)} & measured)
        if not again or not isinstance(source, Bench):
            break
        print(f"Measuring again: {' '.join(again)}", flush=True)
        later = {new.key: new for new in verdicts_on(measure(source, again), again)}
        verdicts = [min(old, later.get(old.key, old), key=concern) for old in verdicts]

    for verdict in sorted(verdicts, key=lambda verdict: list(Outcome).index(verdict.outcome)):
        print(verdict)
    if not records[0].compute_capability:
        print("Skipped every GPU case, as this run was on the CPU.")
    if not baseline:
        consequence = "a release needs one" if release else "nothing was compared with one"
        print(f"There is no baseline for {machine}, and {consequence}. `make baseline` makes it.")
    counts = Counter(verdict.outcome for verdict in verdicts)
    print(
        f"{machine}: {counts[Outcome.PASSED]} passed, {counts[Outcome.SKIPPED]} skipped, "
        f"{counts[Outcome.FAILED]} failed"
    )
    return not counts[Outcome.FAILED] and (bool(baseline) or not release)
