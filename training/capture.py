"""When and where a photograph was taken, as its camera noted it."""

import math
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from training.decoding import exif_of

_NONSENSE = (ArithmeticError, KeyError, OSError, SyntaxError, TypeError, ValueError, struct.error)


@dataclass(frozen=True, slots=True)
class Capture:
    captured_at: str = ""  # ISO 8601 by the camera's clock, which knows no time zone
    latitude: float | None = None
    longitude: float | None = None


def read_capture(stored: Image.Image) -> Capture:
    time, exif = "", exif_of(stored)
    with suppress(*_NONSENSE):
        # Not Base.DateTime: editors set that to when they saved the file.
        noted = str(exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal]).strip("\0 ")
        time = datetime.strptime(noted, "%Y:%m:%d %H:%M:%S").isoformat()
    with suppress(*_NONSENSE):
        gps = exif.get_ifd(IFD.GPSInfo)
        latitude = _degrees(gps[GPS.GPSLatitude], gps[GPS.GPSLatitudeRef] == "S")
        return Capture(
            time, latitude, _degrees(gps[GPS.GPSLongitude], gps[GPS.GPSLongitudeRef] == "W")
        )
    return Capture(time)


def _degrees(parts: Any, is_negative: bool) -> float:
    degrees = sum(float(part) / 60**place for place, part in enumerate(parts))
    if not math.isfinite(degrees):
        raise ValueError("no fix")
    return round(-degrees if is_negative else degrees, 6)
