"""One HTML page for all the baselines. It has no script, and fetches nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from . import PerfError, charts
from .history import baselines_of
from .page import drawn_shapes, short_name
from .records import Record, digits, file_stem

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Griffin's performance</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
h2 { border-top: 2px solid; margin-top: 2em; padding-top: 0.5em; }
h3 { margin: 1.5em 0 0; }
p { color: #555; margin: 0.2em 0 0.6em; }
svg { width: 100%; height: auto; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 12px; white-space: nowrap; }
th, td { border-bottom: 1px solid #ddd; padding: 2px 8px; text-align: left; }
</style>
<h1>Griffin's performance</h1>
"""


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def _ratios(record: Record, figures: dict[str, float]) -> str:
    return "; ".join(f"{digits(record.rate / rate)} {name}" for name, rate in figures.items())


COLUMNS: dict[str, Callable[[Record], str]] = {
    "Case": lambda record: record.key,
    "Speed": lambda record: f"{digits(record.rate)} {record.unit}",
    "Spread": lambda record: f"{record.variation:.1%}" + " noisy" * record.noisy,
    "Times the ceiling": lambda record: _ratios(record, record.ceilings),
    "Times each peer": lambda record: _ratios(record, record.peers),
    "Settings": lambda record: record.settings,
    "Longest kernel": lambda record: record.kernel,
    "Grid": lambda record: record.grid,
    "Block": lambda record: record.block,
    "Registers": lambda record: _shown(record.registers, "{}"),
    "Shared bytes": lambda record: _shown(record.shared_bytes, "{}"),
    "Occupancy": lambda record: _shown(record.occupancy, "{:.0%}"),
    "Power": lambda r: _shown(r.watts, "{:.0f} W") + " throttled" * bool(r.throttled),
    "Clock": lambda record: _shown(record.megahertz, "{:.0f} MHz"),
    "SM": lambda record: _shown(record.sm_percent, "{:.0f}%"),
    "DRAM": lambda record: _shown(record.dram_percent, "{:.0f}%"),
}


def _table(records: Sequence[Record]) -> str:
    columns = {name: cell for name, cell in COLUMNS.items() if any(map(cell, records))}
    rows = ["".join(f"<th>{name}</th>" for name in columns)]
    for record in records:
        rows.append("".join(f"<td>{escape(cell(record))}</td>" for cell in columns.values()))
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<h3>Every case</h3>\n<div class="scroll"><table>\n{body}\n</table></div>\n'


def _chart(title: str, caption: str, draw: Callable[[], Figure | None]) -> str:
    svg = charts.to_svg(draw)
    body = f"<p>{caption}</p>\n{svg}" if svg else "<p>Not measured on this machine.</p>"
    return f"<h3>{title}</h3>\n{body}\n"


def _section(baselines: Sequence[Sequence[Record]]) -> str:
    records = baselines[-1]
    first = records[0]
    facts = {"Measured": first.time, "commit": first.commit}
    facts |= {"driver": first.driver, "toolkit": first.toolkit, "PyTorch": first.pytorch}
    return "".join(
        [
            f'<h2 id="{file_stem(first.machine)}">{escape(first.machine)}</h2>\n',
            f"<p>{escape(', '.join(f'{name} {fact}' for name, fact in facts.items() if fact))}</p>",
            _chart(
                "Beside the peers and the ceiling",
                "A peer wins where its mark lies beyond the bar. Ceilings are from the same run.",
                partial(charts.beside_peers, records),
            ),
            _chart(
                "Roofline",
                "The roofs are the measured copy bandwidth and arithmetic rate. Bytes are the "
                "least that a call must move.",
                partial(charts.roofline, records),
            ),
            _chart(
                "Public keys by batch size and window",
                "The table is built beforehand.",
                partial(charts.batches_and_windows, records),
            ),
            _chart(
                "Stages of the pipeline",
                "From host memory to host memory. The stages overlap.",
                partial(charts.stages, records),
            ),
            _chart(
                "Keys a watt",
                "The whole card's power, while it does nothing but repeat the case.",
                partial(charts.keys_a_watt, records),
            ),
            _chart(
                "Trend",
                "A line is one case's ratio to its peer or ceiling, over the baselines in git.",
                partial(charts.trend, baselines),
            ),
            _table(records),
        ]
    )


def write_dashboard(baselines: Path, results: Path) -> None:
    """Writes the page, and for each machine a chart to put in other documents."""
    histories = [baselines_of(path) for path in sorted(baselines.glob("*.csv"))]
    if not histories:
        raise PerfError(f"{baselines} has no baseline. Make one with: make baseline")
    histories.sort(key=lambda history: history[-1][0].compute_capability is None)
    results.mkdir(parents=True, exist_ok=True)
    links = []
    for history in histories:
        machine = history[-1][0].machine
        links.append(f'<a href="#{file_stem(machine)}">{escape(machine)}</a>')
        drawn = drawn_shapes(baselines, short_name(history[-1][0]))
        if svg := charts.to_svg(partial(charts.overview, history[-1], drawn)):
            (results / f"{file_stem(machine)}.svg").write_text(svg, encoding="utf-8")
    page = results / "dashboard.html"
    sections = "".join(map(_section, histories))
    page.write_text(f"{HEAD}<nav>{' · '.join(links)}</nav>\n{sections}</html>\n", encoding="utf-8")
    print(f"Wrote {page}")
