"""From the last image leaving the scanner to the Structured Report reaching the PACS."""

import time
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

from pydicom import Dataset

from hilum.bench import inputs
from hilum.bench.clinic import Clinic, clinic
from hilum.bench.trial import Comparison, Trial

_IMAGES_A_SECOND = 20
_PHANTOM_SLICES = 241  # 1 mm apart
# A published default and not a measurement: the MONAI Deploy gateway waits this long before it starts.
_PEER, _PEER_SECONDS = "a peer's wait, before it starts", 5.0
_LONG_AGO = date(2020, 1, 1)


def measure(trial: Trial) -> Iterator[Comparison]:
    slices = trial.count(_PHANTOM_SLICES, inputs.FEWEST_SLICES)
    ct = inputs.own_ctpa(trial.ct) if trial.ct else list(inputs.phantom(slices))
    film = [inputs.full_size_film()]
    with clinic(trial.scratch) as site:
        turns = {
            "CT, one association": partial(_wait, site, ct),
            "CT, an association an image": partial(_wait, site, ct, together=False),
            "CT, behind three priors": partial(_wait, site, ct, priors=[ct] * 3),
            "radiograph": partial(_wait, site, film),
            "radiograph, behind a CT": partial(_wait, site, film, priors=[ct]),
        }
        samples = trial.interleave("Latency", turns)
    yield Comparison("Last image to report", "s", {**samples, _PEER: [_PEER_SECONDS]}, _PEER)


def _wait(
    site: Clinic, images: Sequence[Dataset], priors: Sequence[Sequence[Dataset]] = (), *, together: bool = True
) -> float:
    for prior in priors:
        site.send(inputs.as_new_study(prior, _LONG_AGO))
    sent_at: list[float] = []
    paced = _paced(inputs.as_new_study(images), sent_at)
    for association in [paced] if together else ([image] for image in paced):
        site.send(association)
    return site.report_time(images[0]) - sent_at[-1]


def _paced(images: Sequence[Dataset], sent_at: list[float]) -> Iterator[Dataset]:
    started = time.perf_counter()
    for number, image in enumerate(images):
        time.sleep(max(0, started + number / _IMAGES_A_SECOND - time.perf_counter()))
        sent_at.append(time.perf_counter())
        yield image
