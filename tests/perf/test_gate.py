from dataclasses import replace

import pytest
from made_up import BASELINE, FEW_KEYS, KEYS, MATMUL, at_speed, fake_griffin, report

from bench.perf.records import write_csv

NOISY = {"noisy": True, "deviation_seconds": 0.08 * KEYS.mean_seconds}
WILD = {"noisy": True, "deviation_seconds": 2 * KEYS.mean_seconds}


def with_case(record):
    return [record if old.key == record.key else old for old in BASELINE]


@pytest.mark.parametrize(
    "record",
    [
        at_speed(MATMUL, 0.951),
        at_speed(MATMUL, 2),
        at_speed(MATMUL, 0.5, peers={"cuBLASLt": 300.0}),  # The whole machine is slow.
        at_speed(MATMUL, 0.88, **NOISY),
        replace(MATMUL, peers={}, yardstick="tensor cores"),
        replace(KEYS, peers={"libsecp256k1, 16 threads": 4.0}),  # It is not the yardstick.
        replace(KEYS, settings="window 24", window=24),
    ],
)
def test_what_keeps_up_passes(perf, record):
    status, said = perf("perf-check", baseline=BASELINE, records=with_case(record))
    assert (status, said.splitlines()[-1]) == (0, "Test Card: 5 passed, 0 skipped, 0 failed")


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (at_speed(MATMUL, 0.949), "-5.1% against cuBLASLt"),
        (at_speed(KEYS, 0.94), "-6.0% against multiplier"),
        (replace(MATMUL, peers={"cuBLASLt": 750.0}), "-20.0% against cuBLASLt"),
        (at_speed(MATMUL, 0.86, **NOISY), "-14.0% against cuBLASLt (noisy, so 13.0% is allowed)"),
        (at_speed(MATMUL, 0.84, **WILD), "-16.0% against cuBLASLt (noisy, so 15.0% is allowed)"),
        (at_speed(MATMUL, 0.9, peers={}, yardstick=""), "-10.0% against tensor cores"),
        (replace(MATMUL, peers={}, ceilings={}, yardstick=""), "it was not timed beside cuBLASLt"),
        (replace(MATMUL, unit="GB/s"), "it is in GB/s, and the baseline in TFLOP/s"),
        # A narrower window: more work, at the same share of a lower ceiling.
        (
            at_speed(KEYS, 0.8, ceilings={"multiplier": 1120.0}, operations=5e11),
            "-20.0% against multiplier",
        ),
    ],
)
def test_what_falls_behind_fails(perf, record, reason):
    status, said = perf("perf-check", baseline=BASELINE, records=with_case(record))
    assert status == 1
    assert f"FAILED  {record.key}: {reason}\n" in said


def test_a_case_that_vanished_fails_unless_others_were_named(perf):
    status, said = perf("perf-check", baseline=BASELINE, records=[FEW_KEYS, KEYS])
    assert status == 1
    assert f"FAILED  {MATMUL.key}: it is in the baseline, but did not run" in said
    assert perf("perf-check", "public_keys", records=[FEW_KEYS, KEYS])[0] == 0
    assert perf("perf-check", "typo", records=BASELINE) == (1, "perf-check: no case of typo ran\n")


def test_a_new_case_is_said_to_be_skipped(perf):
    status, said = perf("perf-check", baseline=[KEYS, FEW_KEYS], records=BASELINE)
    assert status == 0
    assert f"skipped {MATMUL.key}: it is not in the baseline" in said


@pytest.mark.parametrize(
    ("pace", "speed", "status"),
    [(1, 0.76, 0), (1, 0.74, 1), (0.5, 0.4, 0), (0.5, 0.3, 1), (2, 1, 0)],
)
def test_a_case_without_a_yardstick_keeps_up_with_the_machine(perf, pace, speed, status):
    other = replace(MATMUL, compute_capability=80)
    alone = replace(other, detail="alone", peers={}, ceilings={}, yardstick="")
    records = [at_speed(other, pace, peers={"cuBLASLt": 600.0 * pace}), at_speed(alone, speed)]
    assert perf("perf-check", baseline=[other, alone], records=records)[0] == status


def test_a_release_allows_nothing_for_noise(perf):
    records = with_case(at_speed(MATMUL, 0.94, **NOISY))
    assert perf("perf-check", baseline=BASELINE, records=records)[0] == 0
    assert perf("release-check", records=records)[0] == 1


@pytest.mark.parametrize(
    ("command", "share", "status"),
    [("perf-check", 0.77, 0), ("perf-check", 0.75, 1), ("release-check", 0.94, 1)],
)
def test_perf_check_counts_from_the_slowest_pass(perf, command, share, status):
    baseline = with_case(replace(MATMUL, slowest_share=0.8))
    assert perf(command, baseline=baseline, records=with_case(at_speed(MATMUL, share)))[0] == status


def test_what_passes_only_for_its_noise_is_measured_again(perf, tmp_path):
    griffin = fake_griffin(tmp_path, report(540), report(600))
    status, said = perf("perf-check", "--griffin", griffin, baseline=[replace(MATMUL, **NOISY)])
    assert status == 0
    assert f"{MATMUL.key}: +0.0% against cuBLASLt" in said


@pytest.mark.parametrize(
    ("command", "few", "many", "status"),
    [
        ("perf-check", 500, 750, 0),
        ("perf-check", 499, 1100, 1),
        ("perf-check", 1100, 749, 1),
        ("release-check", 500, 1000, 0),
        ("release-check", 1100, 999, 1),
        ("release-check", 499, 1100, 1),
    ],
)
def test_hopper_has_floors_even_with_a_slow_baseline(perf, command, few, many, status):
    records = [replace(FEW_KEYS, rate=few), replace(KEYS, rate=many)]
    assert perf(command, baseline=records, records=records)[0] == status


def test_a_floor_whose_case_did_not_run_fails(perf):
    status, said = perf("perf-check", records=[FEW_KEYS])
    assert status == 1
    assert "FAILED  public_keys: 64M keys at 750 Mkeys/s: it did not run" in said


def test_only_a_release_needs_a_baseline(perf):
    for command, expected in (("perf-check", 0), ("release-check", 1)):
        status, said = perf(command, records=BASELINE)
        assert status == expected
        assert "There is no baseline for Test Card" in said


@pytest.mark.parametrize("command", ["perf-check", "release-check"])
def test_a_cpu_is_checked_and_the_rest_is_said_to_be_skipped(perf, tmp_path, command):
    on_cpu = at_speed(KEYS, 0.001, compute_capability=None, device="Chip(TM)", processors=2)
    write_csv(tmp_path / "kept/chip-2-threads.csv", [on_cpu])
    status, said = perf(command, records=[on_cpu])
    assert status == 0
    assert "Skipped every GPU case" in said
    assert "1 passed, 2 skipped" in said
    assert perf(command, records=[at_speed(on_cpu, 0.9)])[0] == 1


@pytest.mark.parametrize(
    ("rates", "status"), [([600], 0), ([500, 600], 0), ([500, 500, 600], 0), ([500] * 3, 1)]
)
def test_only_what_fails_three_times_fails(perf, tmp_path, rates, status):
    griffin = fake_griffin(tmp_path, *map(report, rates))
    assert perf("perf-check", "--griffin", griffin, baseline=[MATMUL])[0] == status
    calls = [call.split()[:3] for call in (tmp_path / "calls").read_text().splitlines()]
    assert calls == [["off", "bench", "--all"]] + [["off", "bench", "matmul"]] * (len(rates) - 1)


@pytest.mark.parametrize(
    ("printed", "exit_status", "message"),
    [
        (report(float("nan")), 0, "rate is nan"),
        (report(None), 0, "rate is None"),
        (report(), 1, "a benchmark failed"),
        (report(records=[]), 0, "no case ran"),
        (report(version=2), 0, "has version '2', and this Griffin reads 1"),
    ],
)
def test_a_broken_run_fails(perf, tmp_path, printed, exit_status, message):
    griffin = fake_griffin(tmp_path, printed, status=exit_status)
    status, said = perf("perf-check", "--griffin", griffin, baseline=[MATMUL])
    assert status == 1
    assert message in said
