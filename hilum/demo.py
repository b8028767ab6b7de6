"""`hilum demo`: start hilum and a test PACS, send studies over DICOM, wait for the results and show them."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from pydicom import Dataset, dcmread

from dicom_node.errors import CannotStart
from hilum.rig import peers
from hilum.rig.samples import write_samples
from hilum.rig.server import serving
from hilum.route import count_left_out
from hilum.studies import studies
from hilum.tables import show
from hilum.terminal import command_line, note, progress
from hilum.tree import Tree, read_tree

_MARK = ".made-by-hilum-demo"


def run(data: Path | None, out: Path) -> None:
    received, messages, site = list[Dataset](), list[str](), out / "site"
    with (
        TemporaryDirectory(prefix="hilum-demo-") as scratch,
        peers.pacs(received.append) as pacs_port,
        peers.worklist(messages.append) as hl7_port,
    ):
        if data is None:
            print("Samples: a real chest film from pydicom-data, and a generated CTPA phantom (not a patient).")
            write_samples(data := Path(scratch, "samples"))
        paths = _paths(read_tree(data, quiet=False))
        print("Starting hilum, a test PACS and a test worklist.")
        _start_afresh(site)
        with serving(site, pacs_port, quiet_seconds=3, hl7_port=hl7_port) as server:
            print(f"Sending {len(paths)} images by C-STORE.")
            images = (dcmread(path, force=True) for path in progress(paths, "Sending", quiet=False))
            for image, cause in peers.send(images, server.config.dicom.port):
                note(f"{image.filename} was refused: {cause}")
            server.wait_until(server.settled, polling_seconds=0.2)
            print()
            show(studies(server.config))
    _save(received, out)
    _show_message(messages)
    command = command_line("serve", "--config", site / "hilum.toml", "--role", "console")
    print(f"\nTo see these results in the console, run this and open the link that it prints:\n  {command}")


def _start_afresh(site: Path) -> None:
    """Only a folder that an earlier demo made is emptied."""
    if (site / _MARK).exists():
        shutil.rmtree(site)
    site.mkdir(parents=True)
    (site / _MARK).touch()


def _show_message(messages: list[str]) -> None:
    if not messages:
        print("\nThe test worklist received no HL7 message: a study over 48 hours old is a prior, and raises no alert.")
        return
    print(f"\nThe test worklist received {len(messages)} by HL7. The most urgent:")
    for segment in max(messages, key=lambda message: "\rTQ1|" in message).split("\r")[:-1]:
        print(f"  {segment}")


def _paths(tree: Tree) -> list[Path]:
    count_left_out(tree)
    for path, cause in tree.unreadable.items():
        note(f"{path} is not sent: {cause}")
    groups = [group for study in tree.studies.values() for group in study.values()]
    if not groups:
        raise CannotStart("there are no DICOM images to send")
    return [path for group in groups for path, _ in group.images.values()]


def _save(received: list[Dataset], out: Path) -> None:
    print(f"\nThe test PACS received {len(received)} objects, saved in {out}:")
    report = 0
    for dataset in received:
        report += dataset.Modality == "SR"
        label = "phantom" if dataset.PatientID == "PHANTOM" else "study"
        name = f"{report}-{label}-" + ("report" if dataset.Modality == "SR" else f"heatmap-{dataset.InstanceNumber}")
        dataset.save_as(out / f"{name}.dcm", enforce_file_format=True)
        if "PixelData" in dataset:
            cv2.imwrite(str(out / f"{name}.png"), dataset.pixel_array[..., ::-1])
        print(f"  {name}.{'png' if 'PixelData' in dataset else 'dcm'}  {dataset.SeriesDescription}")
