"""A pydicom decoder plug-in for the JPEG family and RLE, on imagecodecs.

One permissively licensed library reads all of it, 12-bit and lossless JPEG included, and releases the GIL.
"""

import struct
from collections.abc import Callable
from itertools import pairwise

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

from worker.arrays import Array

_END_OF_IMAGE = b"\xff\xd9"
_START_OF_CODESTREAM = b"\xff\x4f\xff\x51"
_START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_FILLER = bytes(range(1, 255))


def _decode_jpeg(stream: bytes) -> Array:
    """libjpeg paints mid-grey where data runs out, and calls that a success. A whole stream ignores more data."""
    pixels = _libjpeg(stream)
    if all(int(sample).bit_count() == 1 for sample in pixels[-1, -1].flat):
        extended = stream[: stream.rindex(_END_OF_IMAGE)] + _FILLER + _END_OF_IMAGE
        if not np.array_equal(pixels, _libjpeg(extended)):
            raise ValueError("the compressed stream ends before the image does")
    return pixels


def _libjpeg(stream: bytes) -> Array:
    """With no colour conversion: the header says which is due, and libjpeg would guess."""
    space = "RGB" if _declared_shape(stream)[2] == 3 else None
    return np.asarray(imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space))


_CODECS: dict[str, Callable[[bytes], Array]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _decode_jpeg),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(
        (uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
        imagecodecs.jpeg2k_decode,
    ),
}
_PLUGIN = "imagecodecs"
DECODER_DEPENDENCIES = dict.fromkeys([*_CODECS, uid.RLELossless], (_PLUGIN,))


def plugin_for(syntax: uid.UID) -> str:
    return _PLUGIN if is_available(syntax) else ""


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(stream: bytes, runner: DecodeRunner) -> bytes:
    if runner.transfer_syntax == uid.RLELossless:
        return _decode_rle(stream, runner)
    if _END_OF_IMAGE not in stream[-64:] and not stream.rstrip(b"\0\xff").endswith(_END_OF_IMAGE):
        raise ValueError("the compressed stream is cut short")
    # Before decoding, which would allocate whatever a corrupt stream asks for.
    if _declared_shape(stream) != (runner.rows, runner.columns, runner.samples_per_pixel):
        raise ValueError("the compressed image is not the size that the header gives")
    pixels = _CODECS[runner.transfer_syntax](stream)
    if pixels.ndim == 3:
        runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", pixels.itemsize * 8)
    return bytes(pixels.tobytes())


def _decode_rle(stream: bytes, runner: DecodeRunner) -> bytes:
    """One segment for each byte of each sample, the most significant first (PS3.5 G.2)."""
    count, *starts = struct.unpack_from("<16L", stream)
    width, pixels = runner.bits_allocated // 8, runner.rows * runner.columns
    if count != width * runner.samples_per_pixel:
        raise ValueError("the number of RLE segments is not the one that the header implies")
    segments = (stream[start:end] for start, end in pairwise([*starts[:count], len(stream)]))
    planes = np.stack([np.frombuffer(imagecodecs.packbits_decode(segment), np.uint8, pixels) for segment in segments])
    runner.set_option("planar_configuration", 0)
    return planes.reshape(-1, width, pixels)[:, ::-1].transpose(2, 0, 1).tobytes()


def _declared_shape(stream: bytes) -> tuple[int, ...]:
    """Rows, columns and samples, from the frame header (ITU-T T.81 B.2.2) or from SIZ (T.800 A.5.1)."""
    if not stream.startswith(b"\xff\xd8"):
        right, bottom, left, top, samples = struct.unpack_from(">8x4I16xH", stream, stream.index(_START_OF_CODESTREAM))
        return bottom - top, right - left, samples
    at = 2
    while stream[at + 1] not in _START_OF_FRAME:
        at += 1 if stream[at + 1] == 0xFF else 2 + int.from_bytes(stream[at + 2 : at + 4])
    return struct.unpack_from(">5xHHB", stream, at)


for _syntax in DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
