"""How a server's measured use is stored: one byte for each interval, deflated and in base64."""

import binascii
import zlib
from base64 import b64decode, b64encode

import numpy as np
from numpy.typing import NDArray

from instances.errors import InputError

Samples = NDArray[np.uint8]

FULL_SIZE = 200
"""The sample of a server that uses all of its flavor's size. A step is thus half a percent."""
MISSING = 255


def as_samples(shares: NDArray[np.floating]) -> Samples:
    """Samples from shares of the flavor's size, where NaN is a gap. They are capped at 127%."""
    steps = np.rint(np.clip(shares * FULL_SIZE, 0, MISSING - 1))
    return np.where(np.isnan(steps), MISSING, steps).astype(np.uint8)


def encode(samples: Samples) -> str:
    return b64encode(zlib.compress(samples.tobytes())).decode()


def decode(text: str, intervals: int) -> Samples:
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(b64decode(text, validate=True), intervals + 1)
    except (binascii.Error, ValueError, zlib.error):
        raise InputError("the series is damaged; attach it again with --usage") from None
    if len(content) != intervals or not inflater.eof:
        raise InputError(f"the series must have {intervals:,} samples, as `usage.intervals` says")
    return np.frombuffer(content, np.uint8)
