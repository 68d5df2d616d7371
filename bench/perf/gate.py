"""Judges measured cases against a baseline, and against the speeds that Griffin promises."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from .records import Record

TOLERANCE = 0.05
MOST_NOISE_ALLOWANCE = 0.10
RAW_TOLERANCE = 0.25  # For a case with no yardstick, whose bare rate is compared.

HOPPER = 90
FLOORS = {"4M keys": 500.0, "64M keys": 750.0}  # Of public_keys, in Mkeys/s.
RELEASE_FLOORS = FLOORS | {"64M keys": 1000.0}


@dataclass(frozen=True)
class Rules:
    allow_for_noise: bool = True
    from_best: bool = False  # Count what the baseline itself had lost against earlier ones.


class Outcome(Enum):
    PASSED = "ok"
    SKIPPED = "skipped"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Verdict:
    benchmark: str
    subject: str
    outcome: Outcome
    reason: str
    change: float | None = None  # Above 1 is faster than the baseline.
    doubtful: bool = False  # It passed only by the allowance for noise.

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAILED

    @property
    def key(self) -> str:
        return f"{self.benchmark}: {self.subject}"

    def __str__(self) -> str:
        return f"{self.outcome.value:<8}{self.key}: {self.reason}"


def change_against(yardstick: str, old: Record, new: Record) -> float:
    change = (new.rate / new.figures[yardstick]) / (old.rate / old.figures[yardstick])
    if yardstick in new.ceilings and old.operations and new.operations:
        # Needless work, as from too narrow a window, lowers the ceiling along with the rate.
        change *= old.operations / new.operations
    return change


def machine_pace(baseline: Sequence[Record], measured: dict[str, Record]) -> float:
    """Below 1 if the yardsticks show that the whole machine is slower than it was."""
    paces = [
        measured[old.key].figures[old.yardstick] / old.figures[old.yardstick]
        for old in baseline
        if old.key in measured and old.yardstick in measured[old.key].figures
    ]
    return min(statistics.median(paces or [1.0]), 1.0)


def judge_case(old: Record, new: Record | None, pace: float, rules: Rules) -> Verdict:
    def failure(reason: str) -> Verdict:
        return Verdict(old.benchmark, old.detail, Outcome.FAILED, reason)

    if new is None:
        return failure("it is in the baseline, but did not run")
    if new.unit != old.unit:
        return failure(f"it is in {new.unit}, and the baseline in {old.unit}")
    # A peer need not be installed everywhere.
    yardstick = next((name for name in (old.yardstick, *old.ceilings) if name in new.figures), None)
    if yardstick:
        change, tolerance = change_against(yardstick, old, new), TOLERANCE
        reason = f"{change - 1:+.1%} against {yardstick}"
    elif not old.yardstick:
        change, tolerance = new.rate / old.rate / pace, RAW_TOLERANCE
        reason = f"{change - 1:+.1%} with no peer or ceiling, so {tolerance:.0%} is allowed"
    else:
        return failure(f"it was not timed beside {old.yardstick}")

    share = change
    if rules.from_best and old.share_of_best:
        share *= old.share_of_best
        reason += f", and {share - 1:+.1%} from the best baseline so far"
    behind = not share >= 1 - tolerance
    noise = max((record.variation for record in (old, new) if record.noisy), default=0)
    if noise and rules.allow_for_noise:
        tolerance += min(noise, MOST_NOISE_ALLOWANCE)
        reason += f" (noisy, so {tolerance:.1%} is allowed)"
    if behind and old.slowest_share and rules.allow_for_noise:
        share /= old.slowest_share
        reason += f", and {share - 1:+.1%} from the baseline's slowest pass"
    passed = share >= 1 - tolerance
    outcome = Outcome.PASSED if passed else Outcome.FAILED
    return Verdict(old.benchmark, old.detail, outcome, reason, change, passed and behind)


def judge(baseline: Sequence[Record], records: Sequence[Record], rules: Rules) -> list[Verdict]:
    measured = {record.key: record for record in records}
    pace = machine_pace(baseline, measured)
    verdicts = [judge_case(old, measured.pop(old.key, None), pace, rules) for old in baseline]
    return verdicts + [
        Verdict(new.benchmark, new.detail, Outcome.SKIPPED, "it is not in the baseline")
        for new in measured.values()
    ]


def judge_floors(records: Sequence[Record], floors: dict[str, float]) -> list[Verdict]:
    rates = {record.detail: record.rate for record in records if record.benchmark == "public_keys"}
    verdicts = []
    for detail, floor in floors.items():
        if records[0].compute_capability != HOPPER:
            outcome, reason = Outcome.SKIPPED, "that holds on a Hopper GPU only"
        elif detail not in rates:
            outcome, reason = Outcome.FAILED, "it did not run"
        else:
            outcome = Outcome.PASSED if rates[detail] >= floor else Outcome.FAILED
            reason = f"{rates[detail]:.1f} Mkeys/s"
        verdicts.append(Verdict("public_keys", f"{detail} at {floor:.0f} Mkeys/s", outcome, reason))
    return verdicts
