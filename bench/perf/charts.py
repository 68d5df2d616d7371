"""The dashboard's charts. Each is None if the records have nothing for it."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from .page import DrawnShapes, case_name
from .records import Record, digits

WIDTH = 11  # Inches.
OURS = "#2a6fb0"
OTHERS = ["#d9730d", "#2e8b57", "#b03060", "#7a5cc2", "#8c6d31", "#17a2b8", "#555555"]
MARKERS = "oDs^vPX"
SWEEPS = ("windows", "batch_sizes")

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a record is only that.
    "svg.fonttype": "none",
    "svg.hashsalt": "griffin",  # So that the same records give the same file.
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={[color[1:] for color in (OURS, *OTHERS)]})",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}


def to_svg(draw: Callable[[], Figure | None]) -> str | None:
    with matplotlib.rc_context(STYLE):
        figure = draw()
        if figure is None:
            return None
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
        )
    svg = text.getvalue()
    return svg[svg.index("<svg") :]


def grouped(records: Iterable[Record], name_of: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(name_of(record), []).append(record)
    return groups


def by_benchmark(records: Iterable[Record]) -> dict[str, list[Record]]:
    return grouped(records, lambda record: record.benchmark)


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def label_rows(axes: Axes, labels: Sequence[str], notes: Sequence[str]) -> None:
    """Makes room for a horizontal bar at each of 0, 1, ..., between a label and a note."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    axes.tick_params(axis="y", length=0, pad=6)
    for row, note in enumerate(notes):
        axes.text(1.01, row, note, va="center", transform=axes.get_yaxis_transform())


def bar_rows(labels: Sequence[str], notes: Sequence[str]) -> tuple[Figure, Axes]:
    figure, (axes,) = panels(1, 1, 1.1 + 0.23 * len(labels))
    label_rows(axes, labels, notes)
    return figure, axes


def ceiling_of(record: Record) -> float:
    return min(record.ceilings.values())


def beside_peers(records: Sequence[Record]) -> Figure | None:
    cases = [record for record in records if record.ceilings and record.benchmark not in SWEEPS]
    if not cases:
        return None

    def note(case: Record) -> str:
        lead = f", {digits(case.rate / max(case.peers.values()))}x" if case.peers else ""
        return f"{digits(case.rate)} {case.unit}{lead}"

    labels = [f"{case.benchmark}: {case_name(case)}" for case in cases]
    figure, axes = bar_rows(labels, [note(case) for case in cases])
    shares = [case.rate / ceiling_of(case) for case in cases]
    axes.barh(range(len(cases)), shares, height=0.7, color=OURS, alpha=0.55, label="Griffin")
    axes.axvline(1, color="black", linewidth=1, label="ceiling")
    peers: dict[str, list[tuple[float, int]]] = {}
    for row, case in enumerate(cases):
        for name, rate in case.peers.items():
            # Its functions would each take a colour, and never meet in a row.
            library = "libsecp256k1 (CPU)" if name.startswith("libsecp256k1") else name
            peers.setdefault(library, []).append((rate / ceiling_of(case), row))
    for (name, points), color, marker in zip(peers.items(), cycle(OTHERS), cycle(MARKERS)):
        shares, rows = [share for share, _ in points], [row for _, row in points]
        axes.plot(shares, rows, marker, color=color, markersize=5, label=name, clip_on=False)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("Share of the ceiling. At the right: Griffin's speed, and times the best peer")
    figure.legend(loc="outside upper center", ncols=min(len(peers) + 2, 7))
    return figure


def add_drawn_shapes(figure: Figure, drawn: Sequence[DrawnShapes]) -> None:
    """A second panel, under a figure's only one."""
    heights = [figure.get_figheight(), 0.9 + 0.23 * len(drawn)]
    figure.set_figheight(sum(heights))
    grid = figure.add_gridspec(2, 1, height_ratios=[heights[0] - 1, heights[1] - 0.8])
    figure.axes[0].set_subplotspec(grid[0])
    axes = figure.add_subplot(grid[1])
    notes = [f"mean {row.mean:.2f}x, worst {row.worst:.2f}x" for row in drawn]
    label_rows(axes, [row.operator for row in drawn], notes)
    rows = range(len(drawn))
    axes.barh(rows, [row.mean for row in drawn], height=0.7, color=OURS, alpha=0.55)
    axes.plot([row.worst for row in drawn], rows, "|", color="black", markersize=11)
    axes.axvline(1, color=OTHERS[0], linewidth=1)
    axes.set_title("Newly drawn shapes")
    axes.set_xlabel(
        "Times the best peer. The bar is the geometric mean, and the tick the worst case"
    )


def overview(records: Sequence[Record], drawn: Sequence[DrawnShapes] = ()) -> Figure | None:
    """The largest case of each benchmark that has a peer, or the first of equals."""

    def extent(case: Record) -> float:
        return case.operations if case.operations and "FLOP" in case.unit else case.size

    groups = by_benchmark(record for record in records if record.peers).values()
    figure = beside_peers([max(cases, key=extent) for cases in groups])
    if figure is not None:
        figure.axes[0].set_title(records[0].machine)
        if drawn:
            add_drawn_shapes(figure, drawn)
    return figure


def copy_bandwidth(records: Iterable[Record]) -> float | None:
    """In bytes a second."""
    rates = [record.ceilings.get("copy bandwidth", 0) for record in records]
    return max(rates, default=0) * 1e9 or None


def plain_logarithmic(axes: Axes) -> None:
    axes.set(xscale="log", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def roofline(records: Sequence[Record]) -> Figure | None:
    bandwidth = copy_bandwidth(records)
    families = grouped(
        (
            r
            for r in records
            if r.operations and r.bytes and r.ceilings and r.benchmark not in SWEEPS
        ),
        lambda record: "multiply-adds" if record.unit.startswith("M") else "FLOP",
    )
    if not bandwidth or not families:
        return None
    figure, all_axes = panels(len(families), 2, 4.2)
    for axes, (operation, cases) in zip(all_axes, families.items(), strict=True):
        intensity = {case.key: (case.operations or 0) / (case.bytes or 1) for case in cases}
        speed = {case.key: (case.operations or 0) / case.seconds / 1e12 for case in cases}
        peak = max(speed[case.key] * ceiling_of(case) / case.rate for case in cases)
        ridge = peak * 1e12 / bandwidth
        low, high = min(ridge, *intensity.values()) / 3, max(ridge, *intensity.values()) * 3
        axes.plot([low, ridge, high], [peak * low / ridge, peak, peak], color="black", linewidth=1)
        for (name, group), marker in zip(by_benchmark(cases).items(), cycle(MARKERS)):
            keys = [case.key for case in group]
            axes.plot([intensity[k] for k in keys], [speed[k] for k in keys], marker, label=name)
        plain_logarithmic(axes)
        axes.set(
            title=f"{digits(bandwidth / 1e9)} GB/s, {digits(peak)} trillion {operation} a second",
            xlabel=f"{operation} a byte",
            ylabel=f"Trillion {operation} a second",
        )
        axes.legend(loc="lower right")
    return figure


def batches_and_windows(records: Sequence[Record]) -> Figure | None:
    groups = by_benchmark(records)
    batches = groups.get("batch_sizes", [])
    # On a GPU, the large batches run with the sweep's table too.
    batches = batches + [r for r in groups.get("public_keys", []) if r.detail.endswith(" keys")]
    windows = groups.get("windows", [])
    sweeps = {
        "Keys in the batch": (batches, [case.detail.removesuffix(" keys") for case in batches]),
        "Window, in bits": (windows, [str(case.window) for case in windows]),
    }
    sweeps = {label: sweep for label, sweep in sweeps.items() if sweep[0]}
    if not sweeps:
        return None
    figure, all_axes = panels(len(sweeps), 2, 3.6)
    for axes, (label, (cases, ticks)) in zip(all_axes, sweeps.items(), strict=True):
        axes.plot([case.rate for case in cases], "o-", label="Griffin")
        ceilings = [ceiling_of(case) if case.ceilings else math.nan for case in cases]
        axes.plot(ceilings, color="black", linewidth=1, label="ceiling")
        axes.set_xticks(range(len(cases)), ticks)
        axes.set(xlabel=label, ylabel=cases[0].unit, ylim=(0, None))
        axes.legend(loc="lower right")
    return figure


def stages(records: Sequence[Record]) -> Figure | None:
    cases = [record for record in records if record.stages]
    if not cases:
        return None
    figure, all_axes = panels(len(cases), 2, 2.6)
    for axes, case in zip(all_axes, cases, strict=True):
        times = {**case.stages, "whole call": case.seconds}
        colors = [OURS] * len(case.stages) + ["#555555"]
        bars = axes.barh(list(times), [1e3 * seconds for seconds in times.values()], color=colors)
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.grid(axis="y", visible=False)
        axes.set(title=case.detail, xlabel="Milliseconds")
    return figure


def keys_a_watt(records: Sequence[Record]) -> Figure | None:
    cases = [record for record in records if record.rate_per_watt and record.unit == "Mkeys/s"]
    if not cases:
        return None
    notes = [f"{case.watts or 0:.0f} W{', throttled' if case.throttled else ''}" for case in cases]
    figure, axes = bar_rows([case.key for case in cases], notes)
    bars = axes.barh(range(len(cases)), [case.rate_per_watt or 0 for case in cases], height=0.7)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.margins(x=0.08)
    axes.set_xlabel("Million keys a second a watt")
    return figure


def trend(baselines: Sequence[Sequence[Record]]) -> Figure | None:
    groups = by_benchmark(record for record in baselines[-1] if record.yardstick)
    if not groups:
        return None
    by_key = [{record.key: record for record in baseline} for baseline in baselines]
    shown = range(len(baselines) - 1, -1, -math.ceil(len(baselines) / 4))
    labels = [f"{baselines[i][0].commit[:7]}\n{baselines[i][0].time[:10]}" for i in shown]
    figure, all_axes = panels(len(groups), 4, 1.9)
    for axes, (name, cases) in zip(all_axes, groups.items(), strict=True):
        for case in cases:
            past = [baseline.get(case.key) for baseline in by_key]
            axes.plot(
                [r.rate / r.figures.get(case.yardstick, math.nan) if r else math.nan for r in past],
                "o-",
                markersize=3,
                linewidth=1,
            )
        low, high = axes.dataLim.intervaly
        axes.set_ylim(0.9 * low, 1.1 * high)  # So that noise does not look like a slip.
        axes.set_xticks(shown, labels, fontsize=6)
        axes.set(title=name, xlim=(-0.5, len(baselines) - 0.5))
    return figure
