from dataclasses import replace

from made_up import BASELINE, KEYS, MATMUL, at_speed

from bench.perf import ROOT
from bench.perf.page import drawn_shapes, write_page
from bench.perf.records import write_csv

EMPTY_PAGE = "".join(
    f"Text about {name}.\n<!-- generated: {name} -->\n<!-- end -->\n"
    for name in ("machines", "ec", "nn")
)


def test_the_committed_page_is_up_to_date():
    assert write_page(ROOT / "docs/perf-baseline", only_check=True)


def test_the_picture_shows_the_pages_drawn_shapes():
    rows = drawn_shapes(ROOT / "docs/perf-baseline", "H200")
    assert {"swiglu_mlp", "ffn", "attention"} < {row.operator for row in rows}
    picture = (ROOT / "docs/speed.svg").read_text()
    for row in rows:
        assert f"mean {row.mean:.2f}x, worst {row.worst:.2f}x" in picture


def test_a_new_baseline_rewrites_the_page(perf, tmp_path):
    page = tmp_path / "performance.md"
    page.write_text(EMPTY_PAGE)
    assert perf("baseline", records=BASELINE)[0] == 0
    row = "| 64M keys, variable time | Test Card | 1100 Mkeys/s | 79% | 2750 | libsecp256k1 |"
    assert row in page.read_text()
    assert "Text about ec." in page.read_text()
    assert perf("page", "--check")[0] == 0

    before = page.read_text()
    status, output = perf("page", "--check", baseline=[at_speed(KEYS, 1.1)])
    assert (status, page.read_text()) == (1, before)
    assert "is behind the baselines" in output


def test_cards_share_a_row_and_a_loss_is_always_shown(perf, tmp_path):
    page = tmp_path / "performance.md"
    page.write_text(EMPTY_PAGE)
    level = replace(MATMUL, detail="level, float32")
    sweep = replace(KEYS, benchmark="windows")
    for device, share in (("NVIDIA H100 80GB HBM3", 0.9), ("NVIDIA H200", 1.1)):
        cases = [at_speed(MATMUL, share, detail="odd, float32"), level, sweep]
        write_csv(tmp_path / f"kept/{device}.csv", [replace(c, device=device) for c in cases])
    assert perf("page")[0] == 0
    text = page.read_text()
    assert "| H100; H200 | 540; 660 TFLOP/s | 68%; 82% | **0.90**; 1.10 | cuBLASLt |" in text
    assert "level" not in text
    assert "windows" not in text


def test_a_page_without_its_marks_is_refused(perf, tmp_path):
    (tmp_path / "performance.md").write_text("Only text.\n")
    status, output = perf("page", baseline=BASELINE)
    assert status == 1
    assert "must mark one place for each of" in output
