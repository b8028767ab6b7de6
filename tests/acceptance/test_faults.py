"""The short fault run: each kind of fault once."""

from tests import faults


def test_every_acknowledged_study_gets_its_one_result_whatever_breaks(tmp_path):
    figures = faults.run(tmp_path, studies=32, faults=len(faults.Hospital.FAULTS), seed=1)
    assert figures["problems"] == []
    assert figures["objects at the PACS"]["SR"] >= 32
    assert all(figures["in the log"][sign] for sign in faults.SIGNS if sign != "failed writes"), "a fault did not bite"
