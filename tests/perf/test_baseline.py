import json
from dataclasses import replace

import pytest
from made_up import BASELINE, FEW_KEYS, KEYS, MATMUL, at_speed, fake_griffin, report, write_program

from bench.perf.nsight import METRICS
from bench.perf.records import read_csv

NCU_TABLE = "\n".join(
    ",".join(f'"{cell}"' for cell in row)
    for row in [
        ["ID", "Kernel Name", "Grid Size", *METRICS.values()],
        ["", "", "", "%", "%", "inst", "%", "%", ""],
        ["0", "gemm<int, 2>", "(132, 1, 1)", "91.5", "20.25", "1,234,000", "100", "n/a", "7"],
    ]
)


def kept(folder):
    return read_csv(folder / "kept/test-card.csv")


def test_a_run_is_written_as_json_and_csv_and_kept(perf, tmp_path):
    status, said = perf("baseline", "--griffin", fake_griffin(tmp_path, report()))
    assert status == 0
    assert "PyTorch is missing among the peers" in said
    assert [path.name for path in (tmp_path / "kept").iterdir()] == ["test-card.csv"]
    assert kept(tmp_path) == read_csv(tmp_path / "results/test-card.csv")
    (record,) = kept(tmp_path)
    assert (record.rate, record.yardstick, record.driver) == (600, "cuBLASLt", "580.1")
    assert (record.grid, record.registers, record.kernel_seconds) == ("132x1x1", 168, 0.0002)
    assert (record.watts, record.throttled, record.sm_percent) == (600, True, None)
    document = json.loads((tmp_path / "results/test-card.json").read_text())
    assert document == report(time=record.time, commit=record.commit)


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        ([FEW_KEYS, at_speed(KEYS, 2), at_speed(MATMUL, 0.94)], "-6.0% against cuBLASLt"),
        ([at_speed(record, 0.98) for record in BASELINE], "together are 2.0% slower"),
        ([FEW_KEYS, KEYS], "did not run"),
    ],
)
def test_a_slower_baseline_needs_the_flag(perf, tmp_path, records, reason):
    status, said = perf("baseline", baseline=BASELINE, records=records)
    assert (status, kept(tmp_path)) == (1, BASELINE)
    assert reason in said
    assert "--accept-slower" in said
    assert perf("baseline", "--accept-slower", records=records)[0] == 0
    assert kept(tmp_path) == records


def test_a_cpu_keeps_the_median_of_three_passes(perf, tmp_path):
    cpu = report()["device"] | {"id": "cpu", "compute_capability": None}
    griffin = fake_griffin(tmp_path, *(report(rate, device=cpu) for rate in (660, 480, 600)))
    assert perf("baseline", "--griffin", griffin)[0] == 0
    [record] = read_csv(tmp_path / "kept/test-card-100-threads.csv")
    assert (record.rate, record.slowest_share) == (600, 0.8)


def test_small_losses_do_not_add_up_unseen(perf, tmp_path):
    def run(round, *flags):
        records = [at_speed(KEYS, 1.1**round), at_speed(MATMUL, 0.96**round)]
        return perf("baseline", *flags, records=records)

    assert [run(0)[0], run(1)[0]] == [0, 0]
    assert [record.share_of_best for record in kept(tmp_path)] == [None, 0.96]
    status, said = run(2)
    assert status == 1
    assert "-4.0% against cuBLASLt, and -7.8% from the best baseline so far" in said
    assert [run(2, "--accept-slower")[0], run(3)[0]] == [0, 0]


def test_a_faster_baseline_replaces_the_old(perf, tmp_path):
    faster = [at_speed(record, 2) for record in BASELINE]
    assert perf("baseline", baseline=BASELINE, records=faster)[0] == 0
    assert kept(tmp_path) == faster


@pytest.mark.parametrize(("names", "exit_status"), [(["matmul"], 0), ([], 1)])
def test_a_partial_run_is_written_but_not_kept(perf, tmp_path, names, exit_status):
    griffin = fake_griffin(tmp_path, report(), status=exit_status)
    assert perf("baseline", *names, "--accept-slower", "--griffin", griffin)[0] == exit_status
    assert (tmp_path / "results/test-card.csv").exists()
    assert not (tmp_path / "kept").exists()


def test_the_file_of_another_machine_is_no_baseline(perf):
    status, said = perf("perf-check", baseline=[replace(KEYS, device="Other")], records=BASELINE)
    assert status == 1
    assert "is the baseline of Other, and not of Test Card" in said


@pytest.fixture
def profile(perf, tmp_path, monkeypatch):
    """Runs with an ncu that writes the log given, and under which Griffin is far slower."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))

    def run(log):
        body = f"""
assert "--clock-control none" in " ".join(sys.argv)
with open(sys.argv[sys.argv.index("--log-file") + 1], "w") as file:
    file.write({log!r})
print({json.dumps(report(rate=1.0))!r})"""
        if log is not None:
            write_program(tmp_path / "ncu", body)
        status, said = perf("baseline", "--profile", "--griffin", fake_griffin(tmp_path, report()))
        assert status == 0
        return kept(tmp_path)[0], said

    return run


def test_a_profile_adds_counters_and_no_timings(profile):
    record, _ = profile(f"==PROF== Connected\n{NCU_TABLE}\n")
    assert [getattr(record, name) for name in METRICS] == [91.5, 20.25, 1234000, 100, None, 7]
    assert record.rate == 600


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        (None, "Nsight Compute (ncu) is neither on the path"),
        ("==ERROR== ERR_NVGPUCTRPERM - no permission\n", "ncu failed: ERR_NVGPUCTRPERM"),
        (NCU_TABLE.replace("132", "8"), "ncu's launches are out of step at matmul"),
        ("==WARNING== No kernels were profiled.\n", "ncu reported 0 launches for 1 cases"),
    ],
)
def test_without_a_profile_the_columns_are_empty_and_a_line_says_why(profile, log, reason):
    record, said = profile(log)
    assert {getattr(record, name) for name in METRICS} == {None}
    assert f"The profile's columns are empty: {reason}" in said
