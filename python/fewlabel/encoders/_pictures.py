"""Picture files as they would be seen: upright, in RGB, on white."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel._utils import Array

PICTURE_SUFFIXES = (".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")  # Pillow hands some others to programs
_MOST_PIXELS = 80_000_000


class PictureError(ValueError):
    """Its message is a short phrase on why a file gives no picture."""


def require_file(path: Path) -> None:
    """A pipe or a device might never end."""
    try:
        if not path.is_file():
            raise PictureError("no such file")
    except OSError as error:
        raise PictureError(error.strerror) from error


def central_square(path: Path, side: int) -> Array:
    from PIL import Image, ImageOps

    return np.asarray(ImageOps.fit(_read(path, side), (side, side), Image.Resampling.BICUBIC))


def thumbnail(path: Path, side: int) -> bytes:
    """As a JPEG, without the file's metadata."""
    picture, file = _read(path, side), io.BytesIO()
    picture.thumbnail((side, side))
    picture.info.clear()
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()


def _read(path: Path, side: int) -> Any:
    """A large JPEG is decoded at a fraction of its size, but at no less than twice `side`."""
    from PIL import Image, ImageOps

    require_file(path)
    try:
        with Image.open(path, formats=_FORMATS) as file:
            if file.width * file.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            file.draft(None, (2 * side, 2 * side))
            picture = ImageOps.exif_transpose(file)
        if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255
            levels = np.nan_to_num(np.asarray(picture, np.float32)).clip(0)
            picture = Image.fromarray(np.rint(levels * (255 / (levels.max() or 1))).astype(np.uint8))
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        return picture.convert("RGB")
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise PictureError(f"over {_MOST_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # the decoders share no class of error
        raise PictureError(getattr(error, "strerror", None) or "damaged, or not a picture") from error
