"""Small labelled data sets, drawn from ellipses."""

import csv
from functools import partial

import cv2
import numpy as np

from hilum.rig.samples import phantom_series
from worker.phantom import PIXEL_MM, phantom_slice

HEIGHTS = np.arange(-30.0, 22, 4)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


def clot_masks():
    return np.array([phantom_slice(height, clot=False) - phantom_slice(height) > 175 for height in HEIGHTS])


def write_scan(folder, clot, heights=HEIGHTS):
    folder.mkdir(parents=True)
    images = list(phantom_series(heights, partial(phantom_slice, clot=clot)))
    for image in images:
        image.save_as(folder / f"D{image.InstanceNumber:04}.dcm", enforce_file_format=True)
    return images


def write_scans(folder, clots):
    for patient, clot in clots.items():
        images = write_scan(folder / patient, clot)
        if clot:
            uids = [image.SOPInstanceUID for image in images]
            np.savez(folder / f"{patient}.clot.npz", mask=clot_masks(), sop_instance_uids=uids)


def write_volumes(folder):
    folder.mkdir(parents=True)
    for patient, heights in (("a", (-44, -40, -36)), ("b", (-42, -38))):
        hu = np.array([phantom_slice(height) for height in heights])
        heart = cv2.ellipse(np.zeros(hu.shape[1:], np.uint8), (276, 210), (77, 63), 0, 0, 360, 2, -1)
        np.savez(folder / patient, hu=hu, mask=[heart] * len(hu), spacing_mm=[4, PIXEL_MM, PIXEL_MM])


def write_films(folder, count):
    """Each third has a large heart. Apart from that, a quarter have pneumonia and a quarter tuberculosis."""
    rows = []
    for kind in ("images", "masks", "lesions"):
        (folder / kind).mkdir(parents=True)
    for number in range(count):
        findings = ["cardiomegaly"] * (number % 3 == 0) + [["pneumonia"], ["TB"], [], []][number % 4]
        heart, mask = 56 if "cardiomegaly" in findings else 38, np.zeros((256, 256), np.uint8)
        for centre, axes, organ in (((78, 120), (42, 85), 1), ((178, 120), (42, 85), 1), ((135, 165), (heart, 36), 2)):
            cv2.ellipse(mask, centre, axes, 0, 0, 360, organ, -1)
        film = np.uint8([130, 30, 230])[mask] + np.random.default_rng(number).integers(9, size=mask.shape, dtype="u1")
        if number % 4 < 2:
            cv2.circle(film, (70, [150, 65][number % 4]), 16, 170, -1)
        if lesion := f"lesions/tb{number}.png" * (number % 4 == 1):
            cv2.imwrite(str(folder / lesion), np.uint8(film == 170))
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), mask)
        cv2.imwrite(str(folder / "images" / f"{number}.png"), film)
        labels = {"findings": "|".join(findings) or "No Finding", "cardiothoracic_ratio": heart / 92, "TB mask": lesion}
        person = {"view": "PA", "age": 30 + number % 40, "sex": "MF"[number % 2]}
        rows.append({"file": f"{number}.png", "patient": number} | person | labels)
    write_table(folder / "labels.csv", rows)


def write_others(folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        cv2.imwrite(str(folder / f"{number}.png"), np.random.default_rng(number).integers(256, size=(9, 9), dtype="u1"))
    write_table(folder / "labels.csv", [{"file": f"{n}.png", "patient": f"o{n}", "frontal": 0} for n in range(count)])
