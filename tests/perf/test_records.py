from dataclasses import replace

import pytest
from made_up import BASELINE, KEYS

from bench.perf import ROOT, PerfError
from bench.perf.records import file_stem, parse_csv, read_csv, write_csv


@pytest.fixture
def text(tmp_path):
    write_csv(tmp_path / "file.csv", BASELINE)
    return (tmp_path / "file.csv").read_text()


def test_records_come_back_as_they_were_written(tmp_path):
    odd = replace(KEYS, detail='a "b",\n é', stages={"prepare": 0.0, "a = b": 0.5}, throttled=False)
    write_csv(tmp_path / "file.csv", [odd, *BASELINE])
    assert read_csv(tmp_path / "file.csv") == [odd, *BASELINE]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n,,\n\n").replace("false", "FALSE"),
        lambda text: text.replace("\n", ",new column\n"),
        lambda text: text.replace(",driver", "").replace(",90,,", ",90,", 3),
    ],
)
def test_a_file_may_be_saved_again_or_have_other_columns(text, resave):
    assert parse_csv(resave(text).encode(), "file") == BASELINE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n1,", "\n2,", "line 2: its format has version '2', and this Griffin reads 1"),
        (",1100,", ",nan,", "line 2: rate is 'nan', but must be a number"),
        (",1100,", ",inf,", "rate is 'inf'"),
        (",1100,", ',"1,100",', "rate is '1,100'"),
        (",1100,", ",0,", "rate is 0.0, but must be a number above zero"),
        (",1100,", ",,", "rate is missing"),
        ("= 1400", "= 0", "multiplier is 0.0"),
        ("= 1400", "", "ceilings is 'multiplier'"),
        (",multiplier,", ",other,", "the yardstick 'other' is no peer or ceiling"),
        (",false,", ",no,", "noisy is 'no', but must be true or false"),
        (",every row", "", "values for"),
        ("version,", "version;", "line 1: expected the names of the columns"),
        (",ceilings,", ",ceiling,", "line 1: the column ceilings is missing"),
        ("compute_capability", "compute capability", "the column compute_capability is missing"),
        (",rate_per_watt,", ",Rate,", "line 1: the column rate is there twice"),
        (",4M keys", ",64M keys", "line 3: 'public_keys: 64M keys' is there twice"),
        ("Test Card", "Other", "must hold the cases of one machine, and has 2"),
    ],
)
def test_damage_is_named(text, old, new, message):
    with pytest.raises(PerfError, match=message):
        parse_csv(text.replace(old, new, 1).encode(), "file")


@pytest.mark.parametrize(("content", "message"), [(b"", "has 0"), (b"\xff\xfe", "not UTF-8")])
def test_what_is_no_csv_is_refused(content, message):
    with pytest.raises(PerfError, match=message):
        parse_csv(content, "file")


def test_each_kept_baseline_is_read_and_named_after_its_machine():
    assert file_stem("Intel(R) Xeon(R) ../8481C, 16 threads") == "intel-xeon-8481c-16-threads"
    for path in (ROOT / "docs/perf-baseline").glob("*"):
        assert path.name == f"{file_stem(read_csv(path)[0].machine)}.csv"
