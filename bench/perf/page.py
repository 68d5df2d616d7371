"""Writes the tables of docs/performance.md from the baselines. The text around them is kept."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import PerfError
from .records import Record, digits, read_csv

Baseline = Sequence[Record]

PAGE_NAME = "performance.md"  # Beside the folder of baselines.
OPERATOR_UNITS = ("FLOP/s", "B/s")  # The curve's cases count keys, rows and the like.
# These vary one setting. The dashboard shows them.
SWEEPS = ("windows", "batch_sizes", "multiply_variants", "inversions")
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)
DRAWN_ROW = re.compile(
    r"^\| ([^|]+) \| (H\d+) \| \d+ \| \**([\d.]+)\** \| \**([\d.]+)\** \| \d+% \|$", re.M
)


@dataclass(frozen=True)
class DrawnShapes:
    """An operator's speed over its peer's."""

    operator: str
    mean: float
    worst: float


def drawn_shapes(folder: Path, card: str) -> list[DrawnShapes]:
    """No baseline holds these, since each run draws other shapes. The page's own table does."""
    path = folder.parent / PAGE_NAME
    rows = DRAWN_ROW.findall(path.read_text(encoding="utf-8")) if path.exists() else []
    return [
        DrawnShapes(operator.replace("`", ""), float(mean), float(worst))
        for operator, on, mean, worst in rows
        if on == card
    ]


def shown_baselines(folder: Path) -> list[Baseline]:
    """Every GPU's, and the newest of the CPUs', since the others may be of older kernels."""
    baselines = [read_csv(path) for path in sorted(folder.glob("*.csv"))]
    gpus = [records for records in baselines if records[0].compute_capability]
    cpus = [records for records in baselines if not records[0].compute_capability]
    return [*gpus, *sorted(cpus, key=lambda records: records[0].time)[-1:]]


def short_name(record: Record) -> str:
    if not record.compute_capability:
        return "CPU"
    model = re.match(r"NVIDIA ([A-Z]+\d+\w*)", record.device)
    return model[1] if model else record.device


def best_peer(record: Record) -> str | None:
    return max(record.peers, key=lambda name: record.peers[name], default=None)


def loses(record: Record) -> bool:
    return any(round(record.rate / rate, 2) < 1 for rate in record.peers.values())


def is_curve(record: Record) -> bool:
    return not record.unit.endswith(OPERATOR_UNITS)


def is_headline(record: Record) -> bool:
    """Operators in their device's usual type, and whatever a peer wins."""
    if is_curve(record):
        return record.benchmark not in SWEEPS
    usual_type = "bfloat16" if record.compute_capability else "float32"
    return usual_type in record.detail or loses(record)


def speed(record: Record) -> str:
    return digits(record.rate) + "†" * record.noisy


def times_peer(record: Record) -> str:
    peer = best_peer(record)
    if peer is None:
        return ""
    ratio = record.rate / record.peers[peer]
    return f"**{ratio:.2f}**" if loses(record) else digits(round(ratio, 2))


def peer_name(record: Record) -> str:
    return re.split(r",| \w+_| ecdh", best_peer(record) or "")[0]  # Less its function and threads.


def share_of_ceiling(record: Record) -> str:
    return f"{record.rate / min(record.ceilings.values()):.0%}" if record.ceilings else ""


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |\n" for cells in (heading, *rows)]
    return "".join([lines[0], "|---" * len(heading) + "|\n", *lines[1:]])


def machines_table(baselines: Sequence[Baseline]) -> str:
    def row(first: Record) -> list[str]:
        versions = {"driver": first.driver, "CUDA": first.toolkit, "PyTorch": first.pytorch}
        software = ", ".join(f"{name} {version}" for name, version in versions.items() if version)
        when = f"{first.commit[:7]}, {first.time[:10]}"
        return [short_name(first), first.machine, software, when]

    return table(["Name", "Hardware", "Software", "Measured at"], (row(b[0]) for b in baselines))


def case_name(record: Record) -> str:
    """A stored curve case that names no mode is in variable time."""
    is_unmarked = is_curve(record) and "constant time" not in record.detail
    return record.detail + ", variable time" * is_unmarked


def case_row(records: Sequence[Record]) -> list[str]:
    """One case, on each machine that ran it."""

    def each(cell: Callable[[Record], str]) -> str:
        cells = [cell(record) for record in records]
        return "; ".join(text or "-" for text in cells) if any(cells) else ""

    first = records[0]
    peers = dict.fromkeys(filter(None, map(peer_name, records)))
    return [
        *(
            f"`{first.benchmark}`",
            case_name(first),
            each(short_name),
            f"{each(speed)} {first.unit}",
        ),
        *(each(share_of_ceiling), each(times_peer), "; ".join(peers)),
    ]


def cases_table(baselines: Sequence[Baseline], curve: bool) -> str:
    cases: dict[tuple[str, str], list[Record]] = {}
    for records in baselines:
        for record in records:
            if is_curve(record) == curve:
                cases.setdefault((record.key, record.unit), []).append(record)
    return table(
        ["Benchmark", "Case", "On", "Speed", "Of the ceiling", "Times the peer", "Fastest peer"],
        (case_row(records) for records in cases.values() if any(map(is_headline, records))),
    )


def write_page(folder: Path, only_check: bool = False) -> bool:
    """Whether the page is now up to date."""
    baselines = shown_baselines(folder)
    tables = {
        "machines": machines_table(baselines),
        "ec": cases_table(baselines, curve=True),
        "nn": cases_table(baselines, curve=False),
    }
    path = folder.parent / PAGE_NAME
    old = path.read_text(encoding="utf-8")
    if sorted(name for _, name, _ in GENERATED.findall(old)) != sorted(tables):
        raise PerfError(f"{path} must mark one place for each of: {', '.join(tables)}")
    new = GENERATED.sub(lambda place: f"{place[1]}\n{tables[place[2]]}\n{place[3]}", old)
    if new == old:
        return True
    if only_check:
        print(f"{path} is behind the baselines. Run: python3 -m bench.perf page")
        return False
    path.write_text(new, encoding="utf-8")
    print(f"Rewrote the tables of {path}")
    return True
