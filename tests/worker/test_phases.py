import random
from pathlib import Path

import numpy as np
import pytest

from dicom_node.errors import NotAnalysable
from dicom_node.headers import Plane
from worker.ctpa.analyser import surrounded
from worker.ctpa.phases import best_phase
from worker.ctpa.preprocess import neighbours
from worker.jobs import Frame, SliceWork

WHOLE = range(-20, 260, 2)


def acquired(number, positions=WHOLE, blood_hu=400):
    return [
        Frame(
            Path(),
            f"{number}.{index}",
            Plane(None, position, number),
            SliceWork(float(np.interp(position, [0, 80, 240], [0, 200, 0])), (0, 0), blood_hu),
        )
        for index, position in enumerate(positions)
    ]


def in_blocks(first_number, size, blood_hu=400):
    starts = enumerate(range(0, len(WHOLE), size), first_number)
    return [frame for number, start in starts for frame in acquired(number, WHOLE[start : start + size], blood_hu)]


def best(frames):
    return best_phase(random.Random(1).sample(frames, len(frames)), 2.0)


def test_slices_are_ordered_by_position_however_they_arrive():
    phase = best(acquired(1))
    assert list(phase.positions) == list(WHOLE)
    assert (phase.is_chest, phase.enhanced, phase.coverage.complete) == (True, True, True)


@pytest.mark.parametrize("size", [1, 16])
def test_acquisition_numbers_that_count_along_one_stack_do_not_split_it(size):
    frames = in_blocks(1, size)
    assert best(frames).frames == frames


@pytest.mark.parametrize(("first", "second"), [(1, 2), (2, 1)])
def test_of_two_passes_the_one_with_brighter_blood_is_read(first, second):
    arterial = acquired(first, WHOLE[5:-5])
    assert best(arterial + acquired(second, blood_hu=200)).frames == arterial


def test_two_passes_that_each_count_their_acquisitions_are_not_mixed():
    arterial = in_blocks(101, 20)
    assert best(in_blocks(1, 30, blood_hu=200) + arterial).frames == arterial


def test_a_whole_pass_is_read_before_a_brighter_part_of_one():
    whole = acquired(1, blood_hu=300)
    assert best(whole + acquired(2, WHOLE[60:], 500)).frames == whole


def test_a_partial_pass_with_contrast_is_read_before_a_whole_one_without():
    enhanced = acquired(2, WHOLE[60:])
    assert best(acquired(1, blood_hu=45) + enhanced).frames == enhanced


def test_bolus_tracking_filed_in_the_same_series_is_left_out():
    diagnostic = acquired(2)
    assert best(acquired(1, [120] * 7) + diagnostic).frames == diagnostic


@pytest.mark.parametrize("positions", [[*WHOLE, *WHOLE], [120] * 7])
def test_repeats_that_nothing_tells_apart_are_refused(positions):
    with pytest.raises(NotAnalysable, match="repeat at one position"):
        best(acquired(1, positions))


def test_blood_without_contrast_is_not_enhanced():
    assert not best(acquired(1, blood_hu=45)).enhanced


def test_slices_without_lung_are_not_a_chest():
    assert not best(acquired(1, range(-300, -100, 2))).is_chest


def test_slices_not_yet_surveyed_are_left_out():
    frames = acquired(1)
    frames[-1].work = None
    assert best(frames).frames == frames[:-1]


@pytest.mark.parametrize(
    ("thickness", "step"), [(0.08, 0.08), (0.5, 0.5), (0.625, 0.625), (0.75, 0.75), (1, 0.5), (1.25, 1.25), (5, 5)]
)
def test_a_slice_is_scored_during_arrival_once_its_neighbours_are_final(thickness, step):
    whole = np.arange(0, 200, step)
    come = whole[: len(whole) // 2]
    ready = surrounded(come, neighbours(come), thickness)
    assert set(ready) >= set(np.flatnonzero((come > 11) & (come < come[-1] - 11)))
    assert (neighbours(come)[ready] == neighbours(whole)[ready]).all()
