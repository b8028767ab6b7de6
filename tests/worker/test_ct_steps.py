"""What a worker does with a series that is still arriving."""

from dataclasses import replace

import pytest

from dicom_node.completion import Arrival
from dicom_node.findings import Pipeline
from hilum.rig.samples import save
from hilum.tree import read_tree
from tests.studies import small_ctpa
from worker.analysers import load_analyser
from worker.bundle import find_bundle
from worker.ctpa import analyser as ctpa_analyser
from worker.jobs import Frame, Job, Unfinished
from worker.runtimes.names import RuntimeName


@pytest.fixture(scope="module")
def analyser():
    return load_analyser(Pipeline.CTPA, [find_bundle("pe-starter")], RuntimeName.OPENVINO)


def arriving(images, folder):
    """With its frames from the head down, as most scanners send them."""
    [(group, route)] = read_tree(save(images, folder), quiet=True).routed()
    frames = [Frame(path, uid, plane) for uid, (path, [plane]) in group.images.items()]
    frames.sort(key=lambda frame: -frame.plane.position)
    return Job(group.header, group.path, route.named, frames, Arrival.RECEIVING)


@pytest.mark.parametrize("named", [True, False])
def test_only_a_named_ctpa_is_scored_before_its_contrast_shows(analyser, tmp_path, named):
    job = arriving(small_ctpa(blood_hu=40), tmp_path)
    job = replace(job, named=named, frames=job.frames[:20])
    while (result := analyser.step(job)) is Unfinished.MORE:
        pass
    assert result is Unfinished.WAITING
    assert any(frame.work.scored_with for frame in job.frames) is named


def test_a_whole_series_without_contrast_is_refused_unscored(analyser, tmp_path):
    job = replace(arriving(small_ctpa(blood_hu=40), tmp_path), arrival=Arrival.QUIET)
    while isinstance(result := analyser.step(job), Unfinished):
        pass
    assert "no contrast" in result.outcome.reason
    assert not any(frame.work.scored_with for frame in job.frames)


@pytest.mark.parametrize("step", [1, -1])
def test_a_backlog_is_taken_onward_from_the_slices_already_seen(analyser, tmp_path, monkeypatch, step):
    monkeypatch.setattr(ctpa_analyser, "_SURVEYED_AT_ONCE", 4)
    monkeypatch.setattr(ctpa_analyser, "_STEP_SECONDS", 0)
    job = arriving(small_ctpa(), tmp_path)
    sent = job.frames[::step]
    analyser.step(replace(job, frames=sent[:4]))
    analyser.step(job)
    assert [frame for frame in sent if frame.work] == sent[:8]
