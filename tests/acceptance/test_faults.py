"""The short fault run: each kind of fault once."""

import pytest

from tests import faults

ALWAYS = {"refusals for want of space", "workers replaced", "failed deliveries"}


@pytest.mark.parametrize(
    ("kind", "signs"),
    [(faults.Hospital, ALWAYS), (faults.NetworkedHospital, {*ALWAYS, "lost the broker", "lost the database"})],
    ids=["embedded", "networked"],
)
def test_every_acknowledged_study_gets_its_one_result_whatever_breaks(tmp_path, kind, signs):
    figures = faults.run(tmp_path, studies := 4 * len(kind.FAULTS), len(kind.FAULTS), seed=1, kind=kind)
    assert figures["problems"] == []
    assert figures["objects at the PACS"]["SR"] >= studies
    assert signs <= {sign for sign, count in figures["in the log"].items() if count}, "a fault did not bite"
