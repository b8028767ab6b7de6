"""How long the intake lets images gather before it files them, and what it takes up at a start."""

import io
import threading
from itertools import chain, islice

import pytest

from dicom_node.events import Closed, Stored
from dicom_node.ledger.schema import Image
from tests.studies import small_ctpa, small_film
from tests.ward import Ward


class Unwaited(threading.Event):
    """Adds up the seconds that it would have slept."""

    seconds = 0

    def wait(self, timeout):
        self.seconds += 0 if self.is_set() else timeout
        return self.is_set()


@pytest.fixture
def ward(tmp_path):
    return Ward(tmp_path)


def slices(count):
    return list(islice(chain.from_iterable(iter(small_ctpa, None)), count))


def wait_for(ward, images, *, closed=False):
    ward.intake._urgent = urgent = Unwaited()
    for image in images:
        ward.intake.notify(Stored(ward.acknowledge(image), 1))
    if closed:
        ward.intake.notify(Closed(1, released=True))
    ward.intake.turn()
    assert not ward.spool.unfiled()
    return urgent.seconds


def test_slices_gather_for_longer_in_a_flood_and_briefly_again_after_it(ward):
    assert [wait_for(ward, slices(count)) for count in (1, 50, 120, 1, 1)] == pytest.approx([0.3, 0.3, 0.55, 1.05, 0.3])


def test_a_radiograph_and_the_end_of_a_series_do_not_wait_even_in_a_flood(ward):
    wait_for(ward, slices(50))
    assert wait_for(ward, [*slices(50), small_film()]) == wait_for(ward, slices(1), closed=True) == 0


def test_what_does_not_fit_one_batch_is_filed_next_without_a_wait(ward, monkeypatch):
    monkeypatch.setattr("dicom_node.intake._LARGEST_BATCH", 2)
    ward.intake._urgent = urgent = Unwaited()
    for image in slices(5):
        ward.intake.notify(Stored(ward.acknowledge(image), 1))
    assert [ward.intake.turn() or len(ward.rows(Image)) for _ in range(3)] == [2, 4, 5]
    assert urgent.seconds == pytest.approx(0.3)


def test_a_truncated_object_left_by_a_power_cut_does_not_take_the_place_of_the_whole_one(ward):
    [image] = slices(1)
    image.save_as(encoded := io.BytesIO(), enforce_file_format=True)
    (incoming := ward.spool.receive()).write(encoded.getvalue()[:-100])
    truncated, _ = incoming.commit(lambda file: None)
    whole = ward.acknowledge(image)
    ward.intake.recover()
    ward.intake.turn()
    assert [(row.file, row.set_aside) for row in ward.rows(Image)] == [(whole.file, False)]
    assert [path.name for path in ward.spool.rejected.iterdir()] == [truncated]
