import pytest

from hilum.bench.trial import Comparison, Trial
from tests.peers import needs
from tests.site import hilum_json


def test_ingest_is_set_against_orthanc_and_leaves_no_files(tmp_path):
    needs("Orthanc", "storescu", "storescp")
    rows = hilum_json("bench", "ingest", "--rounds", 1, "--size", 0.01, "--work", tmp_path)
    assert [(row["measure"], row["contender"], row["unit"], row["baseline"]) for row in rows] == [
        (f"Durable ingest, {senders}", contender, "images/s", "Orthanc")
        for senders in ("1 sender", "4 senders")
        for contender in ("hilum node", "Orthanc", "storescp (no sync)")
    ]
    orthanc = {row["measure"]: row["median"] for row in rows if row["contender"] == "Orthanc"}
    for row in rows:
        assert row["samples"] == [row["median"]]
        assert row["lead"] == pytest.approx(row["median"] / orthanc[row["measure"]])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("unit", "lead"), [("images/s", 4), ("s", 0.25)])
def test_a_lead_is_a_ratio_of_medians_and_is_over_one_for_the_faster(unit, lead):
    assert Comparison("", unit, {"ours": [1, 900, 8], "theirs": [2, 2, 50]}, "theirs").lead("ours") == lead


def test_each_round_starts_with_another_contender(tmp_path):
    turns = iter(range(4))
    samples = Trial(2, tmp_path, None, 1).interleave("", dict.fromkeys(("ours", "theirs"), lambda: next(turns)))
    assert samples == {"ours": [0, 3], "theirs": [1, 2]}
