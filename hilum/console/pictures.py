"""A case's images and heatmaps, for the browser."""

import threading
from functools import lru_cache

import cv2
import numpy as np
from flask import Blueprint, Response, abort, request

from dicom_node.errors import NotAnalysable
from dicom_node.ledger.oversight import Heat
from dicom_node.ledger.schema import Image
from hilum.console.desk import desk
from worker.ctpa.preprocess import window
from worker.ctpa.slices import read_slice
from worker.cxr.film import read_film
from worker.heatmaps import coloured
from worker.pixels import read_image

pages = Blueprint("pictures", __name__, url_prefix="/cases/<int(max=2147483647):key>")
_DECODING = threading.Semaphore(2)  # the workers need the processors more
_multi_frame = lru_cache(maxsize=1)(read_image)


@pages.get("/images/<file>")
def image(key: int, file: str) -> Response:
    """At its own size, so that the page can place lines and peaks by their pixels."""
    with desk().ledger.read() as session:
        if not (file.isprintable() and (row := session.get(Image, file))) or row.case_id != key:
            abort(404)
    path, frame = desk().spool.images / file, request.args.get("frame", type=int)
    try:
        with _DECODING:
            dataset = _multi_frame(path) if frame else read_image(path)
            grey = window(read_slice(dataset, frame).hu) if dataset.get("Modality") == "CT" else read_film(dataset)
    except NotAnalysable, FileNotFoundError:
        abort(404)
    encoded = cv2.imencode(".jpg", cv2.convertScaleAbs(grey, alpha=255), [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
    return Response(encoded.tobytes(), mimetype="image/jpeg")


@pages.get("/heat/<int(max=2147483647):heat_id>")
def heat(key: int, heat_id: int) -> Response:
    with desk().ledger.read() as session:
        if not (row := session.get(Heat, heat_id)) or row.case_id != key:
            abort(404)
        levels = cv2.imdecode(np.frombuffer(row.png, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert levels is not None
    rgb, opacity = coloured(levels / 255)
    encoded = cv2.imencode(".png", np.dstack([rgb[..., ::-1], cv2.convertScaleAbs(opacity, alpha=255)]))[1]
    return Response(encoded.tobytes(), mimetype="image/png")
