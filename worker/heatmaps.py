"""Draw a heatmap over its image, with the finding, its score and a colour scale burned in."""

import cv2
import numpy as np

from dicom_node.findings import NOT_A_DEVICE, Finding, Outcome, title
from worker.arrays import Array
from worker.jobs import Heatmap

_SMALLEST = 512  # pixels on the longer side, so that the text can be read
_RAMP = np.linspace(90, 255, 256).astype(np.uint8)[:, None]  # the dark end would vanish on a dark film
_COLOURS = cv2.cvtColor(cv2.applyColorMap(_RAMP, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
_RED = np.full_like(_COLOURS, (255, 0, 0))
_OPACITY = 0.5
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_WHITE, _GREY, _AMBER, _CYAN = (255, 255, 255), (190, 190, 190), (255, 190, 40), (60, 220, 255)
type Colour = tuple[int, int, int]


def draw(heatmap: Heatmap, outcome: Outcome, *, unvalidated: bool, supersedes: bool) -> Array:
    zoom = max(1.0, _SMALLEST / max(heatmap.grey.shape))
    finding = next((finding for finding in outcome.findings if finding.name == heatmap.finding), None)
    # Without a finding, the map is an organ's outline.
    canvas = cv2.resize(overlay(heatmap.grey, heatmap.heat, _COLOURS if finding else _RED), None, fx=zoom, fy=zoom)
    unit = min(canvas.shape[1] / 512, max(canvas.shape) / 640 + 0.2)
    above = _verdict(finding) if finding else []
    for measurement in (found for found in outcome.measurements if found.finding == heatmap.finding):
        above.append((f"{title(measurement.name)} {measurement.value:.{2 if measurement.value < 10 else 0}f}", _CYAN))
        for line in measurement.lines:
            start, end = np.array([line.start, line.end]) * heatmap.scale * zoom
            _calliper(canvas, start, end, unit)
    if heatmap.peak and finding and finding.flagged:
        cv2.circle(canvas, [round(at * zoom) for at in heatmap.peak[::-1]], round(20 * unit), _CYAN, 1, cv2.LINE_AA)
    below = [
        (heatmap.caption, _WHITE),
        ("Supersedes an earlier result" if supersedes else "", _AMBER),
        ("UNVALIDATED: not for clinical use" if unvalidated else "", _AMBER),
        (NOT_A_DEVICE, _GREY),
    ]
    for row, (text, colour) in enumerate(above):
        _write(canvas, text, (6 * unit, (16 + 17 * row) * unit), colour, unit)
    for row, (text, colour) in enumerate(entry for entry in reversed(below) if entry[0]):
        _write(canvas, text, (6 * unit, canvas.shape[0] - (7 + 17 * row) * unit), colour, unit)
    if finding:
        _scale(canvas, unit)
    return canvas


def overlay(grey: Array, heat: Array, colours: Array = _COLOURS) -> Array:
    """RGB, from two images of one size with values from 0 to 1."""
    plain = cv2.cvtColor(cv2.convertScaleAbs(grey, alpha=255), cv2.COLOR_GRAY2RGB)
    rgb, opacity = coloured(heat, colours)
    return cv2.blendLinear(rgb, plain, _OPACITY * opacity, 1 - _OPACITY * opacity)


def coloured(heat: Array, colours: Array = _COLOURS) -> tuple[Array, Array]:
    """RGB, and how opaque it is at full strength."""
    return cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=255), colours), np.clip(heat * 2.5, 0, 1).astype(
        np.float32
    )


def _verdict(finding: Finding) -> list[tuple[str, Colour]]:
    word, colour = ("FLAGGED", _AMBER) if finding.flagged else ("not flagged", _WHITE)
    score = f"score {finding.score:.2f}, threshold {finding.threshold:.2f}"
    return [(f"{title(finding.name)}: {word}", colour), (score, _WHITE)]


def _calliper(canvas: Array, start: Array, end: Array, unit: float) -> None:
    tick = np.array([0, 5 * unit])
    strokes = np.rint([[start, end], [start - tick, start + tick], [end - tick, end + tick]]).astype(np.int32)
    cv2.polylines(canvas, list(strokes), False, _CYAN, max(1, round(unit)), cv2.LINE_AA)


def _write(canvas: Array, text: str, corner: tuple[float, float], colour: Colour, unit: float) -> None:
    x, y = map(round, corner)
    (width, height), descent = cv2.getTextSize(text, _FONT, 0.45 * unit, 1)
    canvas[max(y - height - 2, 0) : y + descent + 1, max(x - 3, 0) : x + width + 3] //= 4
    cv2.putText(canvas, text, (x, y), _FONT, 0.45 * unit, colour, 1, cv2.LINE_AA)


def _scale(canvas: Array, unit: float) -> None:
    right, top, width, height = (
        canvas.shape[1] - round(8 * unit),
        round(10 * unit),
        round(8 * unit),
        round(90 * unit),
    )
    bar = canvas[top : top + height, right - width : right]
    bar[:] = _COLOURS[np.linspace(255, 0, len(bar)).astype(int)]
    for label, y in (("1", top + 10 * unit), ("0", top + height)):
        _write(canvas, label, (right - width - 14 * unit, y), _WHITE, unit)
