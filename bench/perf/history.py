"""The baselines that a machine has had, from git's history of its file."""

from pathlib import Path

from . import PerfError
from .records import Record, parse_csv, read_csv
from .report import git


def baselines_of(path: Path) -> list[list[Record]]:
    """Oldest first, and ending with the file as it is now. That alone if there is no history."""
    revisions = git("log", "--reverse", "--format=%h", "--", path.name, folder=path.parent) or b""
    baselines = []
    for revision in revisions.decode().split():
        content = git("show", f"{revision}:./{path.name}", folder=path.parent)
        if content is None:  # That commit removed it.
            continue
        try:
            baselines.append(parse_csv(content, f"{path.name} at {revision}"))
        except PerfError as error:
            print(f"Left out of the trend: {error}")
    current = read_csv(path)
    return baselines if baselines[-1:] == [current] else [*baselines, current]
