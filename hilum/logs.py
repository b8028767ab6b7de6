"""Logging that holds no patient data."""

import logging
import warnings

# These quote header values in their warnings and errors. hilum reports the failures that matter itself.
_QUOTING_LIBRARIES = ("pydicom", "pynetdicom", "highdicom", "imagecodecs", "py.warnings")


def configure(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for package in ("hilum", "worker", "dicom_node"):
        logging.getLogger(package).setLevel(level)
    warnings.simplefilter("ignore")
    for library in _QUOTING_LIBRARIES:
        logger = logging.getLogger(library)
        logger.addHandler(logging.NullHandler())
        logger.propagate = False
