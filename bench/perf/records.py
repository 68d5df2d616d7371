"""One measured case, and the CSV file that holds a machine's cases."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from . import PerfError

VERSION = 1  # Rises when a column changes its meaning or goes. New columns leave it alone.

# Their cells may be empty, but without the column the gate would quietly ask for less.
GATE_COLUMNS = ("compute_capability", "peers", "ceilings", "yardstick", "operations")

Figures = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Record:
    """A row of the file. The fields are its columns, and those with a default may be empty."""

    time: str
    commit: str
    device: str
    processors: int
    compute_capability: int | None = None
    driver: str = ""
    toolkit: str = ""
    pytorch: str = ""

    benchmark: str
    detail: str
    settings: str = ""
    size: int
    window: int | None = None

    unit: str
    rate: float
    seconds: float
    mean_seconds: float
    deviation_seconds: float
    runs: int
    attempts: int
    noisy: bool

    peers: Figures = field(default_factory=dict)
    ceilings: Figures = field(default_factory=dict)
    yardstick: str = ""
    share_of_best: float | None = None
    slowest_share: float | None = None
    operations: float | None = None
    bytes: float | None = None
    stages: Figures = field(default_factory=dict)

    kernel: str = ""
    kernel_launches: int | None = None
    kernel_seconds: float | None = None
    grid: str = ""
    block: str = ""
    registers: int | None = None
    shared_bytes: int | None = None
    occupancy: float | None = None

    watts: float | None = None
    celsius: float | None = None
    megahertz: float | None = None
    throttled: bool | None = None
    rate_per_watt: float | None = None

    sm_percent: float | None = None
    dram_percent: float | None = None
    instructions: float | None = None
    load_efficiency_percent: float | None = None
    store_efficiency_percent: float | None = None
    bank_conflicts: float | None = None

    verified: str

    def __post_init__(self) -> None:
        divisors = {"rate": self.rate, "seconds": self.seconds, "mean_seconds": self.mean_seconds}
        counts = {"operations": self.operations, "bytes": self.bytes}
        known_counts = {name: count for name, count in counts.items() if count is not None}
        for name, value in (divisors | known_counts | self.figures).items():
            if not (isinstance(value, int | float) and 0 < value < math.inf):
                raise ValueError(f"{name} is {value}, but must be a number above zero")
        if self.slowest_share is not None and not 0 < self.slowest_share <= 1:
            raise ValueError(f"slowest_share is {self.slowest_share}, but must be a fraction of 1")
        if self.yardstick and self.yardstick not in self.figures:
            raise ValueError(f"the yardstick '{self.yardstick}' is no peer or ceiling of the case")

    @property
    def key(self) -> str:
        return f"{self.benchmark}: {self.detail}"

    @property
    def machine(self) -> str:
        threads = "" if self.compute_capability else f", {self.processors} threads"
        return self.device + threads

    @property
    def figures(self) -> Figures:
        return self.peers | self.ceilings

    @property
    def ratio(self) -> float:
        """To its yardstick, or with none its bare rate."""
        return self.rate / self.figures.get(self.yardstick, 1.0)

    @property
    def variation(self) -> float:
        return self.deviation_seconds / self.mean_seconds


def digits(value: float) -> str:
    """At least three significant ones, and no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value or 1)))}f}"


def file_stem(machine: str) -> str:
    words = re.findall(r"[a-z0-9]+", re.sub(r"\((r|tm)\)", "", machine.lower()))
    return "-".join(words)


def _format(value: object) -> str:
    if isinstance(value, dict):
        return " | ".join(f"{name} = {_format(number)}" for name, number in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)


def write_csv(path: Path, records: Iterable[Record]) -> None:
    """Replaces the file only once the new one is whole."""
    names = [column.name for column in fields(Record)]
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["version", *names])
        for record in records:
            writer.writerow([VERSION, *(_format(getattr(record, name)) for name in names)])
    partial.replace(path)


def _number(text: str) -> float:
    number = float(text)
    if not 0 <= number < math.inf:
        raise ValueError
    return number


def _whole_number(text: str) -> int:
    number = _number(text)
    if not number.is_integer():
        raise ValueError
    return int(number)


def _flag(text: str) -> bool:
    return bool(["false", "true"].index(text.lower()))


def _figures(text: str) -> Figures:
    pairs = (figure.rsplit("=", 1) for figure in text.split("|"))
    return {name.strip(): _number(number) for name, number in pairs}


_Parser = tuple[Callable[[str], Any], str]
_PARSERS: dict[object, _Parser] = {
    str: (str, "text"),
    Figures: (_figures, "like 'name = 1.5 | name = 2'"),
    **dict.fromkeys([float, float | None], (_number, "a number like 1234.5")),
    **dict.fromkeys([int, int | None], (_whole_number, "a whole number like 1234")),
    **dict.fromkeys([bool, bool | None], (_flag, "true or false")),
}


def check_version(version: object) -> None:
    if str(version).removesuffix(".0") != str(VERSION):
        raise ValueError(f"its format has version '{version}', and this Griffin reads {VERSION}")


def _check_header(header: list[str]) -> None:
    if "version" not in header:
        raise ValueError("expected the names of the columns, with commas between them")
    for name in filter(None, header):
        if header.count(name) > 1:
            raise ValueError(f"the column {name} is there twice")
    for name in GATE_COLUMNS:
        if name not in header:
            raise ValueError(f"the column {name} is missing")


def _parse_row(row: dict[str, str]) -> Record:
    check_version(row["version"])
    values = {}
    for column in fields(Record):
        parse, expected = _PARSERS[column.type]
        if text := row.get(column.name):
            try:
                values[column.name] = parse(text)
            except ValueError:
                raise ValueError(f"{column.name} is '{text}', but must be {expected}") from None
        elif column.default is MISSING and column.default_factory is MISSING:
            raise ValueError(f"{column.name} is missing")
    return Record(**values)


def parse_csv(content: bytes, source: str) -> list[Record]:
    """The cases of one machine, each once. `source` names the content in errors."""
    try:
        reader = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), strict=True)
    except UnicodeDecodeError:
        raise PerfError(f"{source} is not UTF-8 text") from None
    rows = ([cell.strip() for cell in row] for row in reader if any(map(str.strip, row)))
    records: dict[str, Record] = {}
    try:
        header = [name.lower() for name in next(rows, [])]
        if header:
            _check_header(header)
        for row in rows:
            if len(row) != len(header):
                raise ValueError(f"there are {len(row)} values for {len(header)} columns")
            record = _parse_row(dict(zip(header, row, strict=True)))
            if records.setdefault(record.key, record) is not record:
                raise ValueError(f"'{record.key}' is there twice")
    except (ValueError, csv.Error) as error:
        raise PerfError(f"{source}, line {reader.line_num}: {error}") from None
    machines = {record.machine for record in records.values()}
    if len(machines) != 1:
        raise PerfError(f"{source} must hold the cases of one machine, and has {len(machines)}")
    return list(records.values())


def read_csv(path: Path) -> list[Record]:
    return parse_csv(path.read_bytes(), str(path))
