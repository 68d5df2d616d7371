import sys

import pytest

from bench.perf.__main__ import main
from bench.perf.records import write_csv


@pytest.fixture
def perf(tmp_path, capsys, monkeypatch):
    """Runs a command on folders of the test's own, and returns its status and all it printed."""
    monkeypatch.setitem(sys.modules, "torch", None)  # As if it were not installed.

    def run(command, *arguments, baseline=None, records=None):
        arguments = [*map(str, arguments), "--baselines", str(tmp_path / "kept")]
        if baseline is not None:
            write_csv(tmp_path / "kept/test-card.csv", baseline)
        if records is not None:
            write_csv(tmp_path / "new.csv", records)
            arguments += ["--records", str(tmp_path / "new.csv")]
        if command in ("baseline", "dashboard"):
            arguments += ["--results", str(tmp_path / "results")]
        return main([command, *arguments]), "".join(capsys.readouterr())

    return run
