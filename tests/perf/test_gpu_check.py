"""scripts/gpu-check.sh, with stand-ins for the programs and for compute-sanitizer."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/gpu-check.sh"
QUICK = [f"Rows.Case{i}/cuda" for i in range(13)]
TESTS = {
    "ec": [*QUICK, "Rows.Case0/cpu", "Rows.LargeTable/cuda", "EcWorkers.Share/cuda"],
    "cli": ["CudaProgram.Lists", "Tune.Saves/cuda"],
    "gcu": ["Model.Moves"],
}

# Like the other stand-ins, it notes what it runs in the file `journal`.
TEST_PROGRAM = """#!/bin/bash
set -f
shopt -s extglob
filter=${*: -1}
filter=${filter#*=}
wanted=${filter%%-*}
unwanted=${filter#"$wanted"}
unwanted=${unwanted#-}
for name in NAMES; do
  [[ $name == @(${wanted//:/|}) && $name != @(${unwanted//:/|}) ]] || continue
  if [[ $1 == --gtest_list_tests ]]; then
    printf '%s.\\n  %s  # GetParam() = 1\\n' "${name%%.*}" "${name#*.}"
    continue
  fi
  step=${TOOL:-${GRIFFIN_PORTABLE:+portable}${GRIFFIN_CHECK:+checked}}
  echo "${step:-tests} $name" >>journal
  if [[ $name == "${FAILING:-}" ]]; then echo "$name is wrong" && exit 1; fi
done
"""
SANITIZER = """#!/bin/bash
export TOOL=$2
while [[ $1 == --* ]]; do shift 2; done
if ((${LOSSES:-0} > $(grep -c lost journal))); then
  echo lost >>journal
  echo "========= Internal Sanitizer Error"
fi
exec "$@"
"""
GRIFFIN = """#!/bin/bash
if [[ $1 == devices ]]; then echo cuda:0; else echo bench | tee -a journal; fi
"""


@pytest.fixture
def check(tmp_path):
    programs = {"griffin": GRIFFIN, "compute-sanitizer": SANITIZER}
    for suite, names in TESTS.items():
        programs[f"{suite}_tests"] = TEST_PROGRAM.replace("NAMES", " ".join(names))
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(*steps, **variables):
        journal = tmp_path / "journal"
        journal.write_text("")
        done = subprocess.run(
            [SCRIPT, ".", *steps],
            cwd=tmp_path,
            env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "JOBS": "4", **variables},
            capture_output=True,
            text=True,
        )
        return done, journal.read_text().splitlines()

    return run


def test_each_test_runs_once_a_step_and_the_greedy_ones_come_last(check):
    done, journal = check()
    assert done.returncode == 0, done.stdout + done.stderr
    expected = [f"racecheck {name}" for name in QUICK] + ["tests CudaProgram.Lists"]
    for step in ("tests", "portable", "checked", "memcheck"):
        expected += [f"{step} {name}" for name in [*QUICK, "EcWorkers.Share/cuda"]]
    assert sorted(journal[:-3]) == sorted(expected)
    assert journal[-3:] == ["tests Tune.Saves/cuda", "tests Rows.LargeTable/cuda", "bench"]
    assert "racecheck.ec.3: passed in" in done.stdout
    assert "racecheck, 13 tests: passed" in done.stdout
    assert "gcu" not in done.stdout


def test_a_failure_is_shown_and_stops_no_other_job(check):
    done, journal = check("racecheck", "bench", FAILING=QUICK[1])
    assert done.returncode == 1
    assert f"{QUICK[1]} is wrong" in done.stdout
    assert "racecheck, 13 tests: FAILED in racecheck.ec.2\nbench: passed" in done.stdout
    assert journal[-1] == "bench"
    assert check("racecheck")[0].returncode == 0


@pytest.mark.parametrize(("losses", "status"), [("1", 0), ("2", 1)])
def test_a_job_that_the_sanitizer_lost_track_of_runs_again_alone(check, losses, status):
    done, journal = check("memcheck", LOSSES=losses)
    assert done.returncode == status
    assert journal.count(f"memcheck {QUICK[0]}") == 2


def test_a_missing_program_fails(check):
    assert check("tests", SUITES="absent")[0].returncode != 0
