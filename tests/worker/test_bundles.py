import pytest

from dicom_node.errors import CannotStart
from worker.bundle import CARD, STARTERS, choose_bundles, read_bundle, starter_bundles
from worker.runtimes.choice import load_bundle
from worker.runtimes.names import RuntimeName


def test_the_starters_have_cards_and_fit_their_budget():
    assert [(bundle.folder / CARD).is_file() for bundle in starter_bundles()] == [True] * 4
    assert sum(path.stat().st_size for path in STARTERS.glob("*/*")) <= 60e6


def test_named_bundles_replace_the_starters_of_their_own_job_only(tmp_path):
    own = (STARTERS / "pe-starter").copy(tmp_path / "own")
    chosen = choose_bundles([str(own), "lungs-starter"])
    assert [bundle.folder.name for bundle in chosen] == ["own", "lungs-starter", "gate-starter"]
    with pytest.raises(CannotStart, match="both give pulmonary_embolism"):
        choose_bundles([str(own), "pe-starter"])


def test_a_damaged_graph_is_refused(tmp_path):
    (STARTERS / "pe-starter").copy(tmp_path / "bundle")
    for graph in (tmp_path / "bundle").glob("*.onnx"):
        graph.write_bytes(graph.read_bytes() + b"\0")
    with pytest.raises(CannotStart, match="does not match its checksum"):
        load_bundle(read_bundle(tmp_path / "bundle"), RuntimeName.AUTO)


def test_int8_must_name_the_bundles_own_graphs(tmp_path):
    manifest = (STARTERS / "gate-starter" / "manifest.json").read_text()
    (tmp_path / "manifest.json").write_text(manifest.replace('"int8": []', '"int8": ["typo"]'))
    with pytest.raises(CannotStart, match=r"int8: .*typo is not among the `graphs`"):
        read_bundle(tmp_path)
