"""Measures Griffin, checks that it has not slowed, and draws the results."""

import argparse
import sys
from pathlib import Path

from . import ROOT, PerfError
from .baseline import keep, measure_all
from .check import check
from .page import PAGE_NAME, write_page
from .records import read_csv
from .registers import check_registers
from .report import Bench


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m bench.perf", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument(
            "--baselines",
            type=Path,
            default=ROOT / "docs/perf-baseline",
            metavar="FOLDER",
            help="where the baselines are kept",
        )
        return command

    def add_results(command: argparse.ArgumentParser) -> None:
        command.add_argument(
            "--results",
            type=Path,
            default=ROOT / "build/perf",
            metavar="FOLDER",
            help="where to write",
        )

    def add_measuring(name: str, summary: str) -> argparse.ArgumentParser:
        command = add(name, summary)
        bundled = ROOT / "griffin"
        program = bundled if bundled.is_file() else ROOT / "build/griffin"
        command.add_argument("names", nargs="*", metavar="NAME", help="only these benchmarks")
        command.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
        command.add_argument("--griffin", type=Path, default=program, help="the program's path")
        command.add_argument("--records", type=Path, metavar="CSV", help="in place of measuring")
        return command

    baseline = add_measuring("baseline", "run the benchmarks, and keep the result")
    add_results(baseline)
    baseline.add_argument("--profile", action="store_true", help="add Nsight Compute's counters")
    baseline.add_argument("--compile", action="store_true", help="time torch.compile too")
    baseline.add_argument("--accept-slower", action="store_true", help="replace a faster baseline")
    add_measuring("perf-check", "fail if Griffin is behind this hardware's baseline")
    add_measuring("release-check", "the same, with a release's higher floor")
    add_results(add("dashboard", "draw the baselines on one page"))
    page = add("page", f"write the tables of {PAGE_NAME}, beside the baselines' folder")
    page.add_argument("--check", action="store_true", help="only fail if they are out of date")
    registers = commands.add_parser("registers", help="check the hot kernels' registers and spills")
    registers.add_argument("build", nargs="?", type=Path, default=ROOT / "build/cuda")
    return parser


def run(arguments: argparse.Namespace) -> bool:
    if arguments.command == "registers":
        return check_registers(arguments.build)
    if arguments.command == "page":
        return write_page(arguments.baselines, arguments.check)
    if arguments.command == "dashboard":
        from .dashboard import write_dashboard  # The rest must run without matplotlib.

        write_dashboard(arguments.baselines, arguments.results)
        return True

    names = list(dict.fromkeys(arguments.names))
    bench = Bench(arguments.griffin.absolute(), arguments.device)
    given = read_csv(arguments.records) if arguments.records else None
    if arguments.command != "baseline":
        release = arguments.command == "release-check"
        return check(given or bench, names, arguments.baselines, release)

    records = given or measure_all(
        bench, names, arguments.results, arguments.profile, arguments.compile
    )
    if names:
        print("The baseline stays, as only a run of every benchmark replaces it.")
    else:
        keep(records, arguments.baselines, arguments.accept_slower)
        if (arguments.baselines.parent / PAGE_NAME).exists():  # A bundle has none.
            write_page(arguments.baselines)
    return True


def main(argv: list[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        return 0 if run(arguments) else 1
    except (PerfError, OSError) as error:
        sys.stdout.flush()
        print(f"{arguments.command}: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
