import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from made_up import BASELINE, KEYS, MATMUL, at_speed

from bench.perf import charts
from bench.perf.history import baselines_of
from bench.perf.records import write_csv

MARKUP = '</svg><script src="//a">$\\bad$&amp;'
COPY = replace(
    MATMUL, benchmark="add", unit="GB/s", ceilings={"copy bandwidth": 4000.0}, operations=None
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_the_page_has_every_chart_fetches_nothing_and_shows_markup_as_text(perf, tmp_path):
    marked = replace(
        KEYS,
        **{name: f"{name}{MARKUP}" for name in ("benchmark", "detail", "settings", "kernel")},
        peers={f"peer{MARKUP}": 1.0},
        stages={f"stage{MARKUP}": 0.01},
        watts=500.0,
        rate_per_watt=2.0,
    )
    records = [
        replace(record, device=f"device{MARKUP}", commit=f"commit{MARKUP}")
        for record in (marked, COPY, *BASELINE)
    ]
    assert perf("dashboard", baseline=records)[0] == 0
    page = Page(tmp_path / "results/dashboard.html")
    assert page.tags.count("svg") == 6
    assert "script" not in page.tags
    assert {link[0] for link in page.links} == {"#"}
    for name in ("device", "commit", "benchmark", "detail", "settings", "kernel", "peer", "stage"):
        assert name + MARKUP in page.text


def test_what_was_not_measured_is_said(perf, tmp_path):
    status, said = perf("dashboard")
    assert status == 1
    assert "has no baseline" in said
    assert (
        perf("dashboard", baseline=[replace(MATMUL, ceilings={}, peers={}, yardstick="")])[0] == 0
    )
    assert Page(tmp_path / "results/dashboard.html").text.count("Not measured") == 6


def test_bars_and_marks_are_shares_of_the_ceiling():
    (axes,) = charts.beside_peers([at_speed(MATMUL, 0.5)]).axes
    assert [bar.get_width() for bar in axes.patches] == [300 / 800]
    assert {line.get_label(): line.get_xdata()[0] for line in axes.lines} == {
        "ceiling": 1,
        "cuBLASLt": 600 / 800,
    }


def test_the_roof_is_the_measured_bandwidth_and_peak():
    case = replace(MATMUL, operations=6e11, bytes=1e9, seconds=0.001)
    roof, point = charts.roofline([case, COPY]).axes[0].lines
    assert list(roof.get_xydata()[1]) == pytest.approx([200, 800])
    assert list(point.get_xydata()[0]) == pytest.approx([600, 600])


def test_the_trend_follows_git_and_ends_with_the_working_copy(tmp_path, capsys):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    def commit():
        git("add", ".")
        git("commit", "--quiet", "--message", "Baseline")

    path = tmp_path / "kept/test-card.csv"
    git("init", "--quiet")
    for share in (0.5, 1):
        write_csv(path, [at_speed(MATMUL, share)])
        commit()
    assert len(baselines_of(path)) == 2
    path.write_text("damaged")
    commit()
    write_csv(path, [at_speed(MATMUL, 1.5)])
    (line,) = charts.trend(baselines_of(path)).axes[0].lines
    assert list(line.get_ydata()) == [0.5, 1, 1.5]
    assert "Left out of the trend" in capsys.readouterr().out
