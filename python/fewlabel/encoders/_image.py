"""Pictures as vectors."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fewlabel._utils import Array, digest
from fewlabel.encoders._base import Job, PretrainedEncoder
from fewlabel.encoders._pictures import PictureError, central_square, require_file

PICTURES = "facebook/dinov2-small"


class ImageEncoder(PretrainedEncoder):
    """Turns a column of pictures' paths into vectors of length 1, from each one's central square.

    A blank gives zeros. So does a picture that is missing, broken or over 80 megapixels, with a warning.

    Parameters
    ----------
    model : "auto", str, path or object
        A DINOv2 model's name on the Hugging Face Hub, or its folder. "auto" is dinov2-small. An object's
        `encode` or `transform` is called with a list of paths, and its vectors are neither scaled nor cached.
    cache, n_jobs, verbose
        As for `TextEncoder`, whose attributes it has too.

    References
    ----------
    Oquab et al. (2024). DINOv2: learning robust visual features without supervision. TMLR.

    Examples
    --------
    >>> from PIL import Image
    >>> from fewlabel.encoders import ImageEncoder
    >>> Image.new("RGB", (64, 64), "teal").save("swatch.png")
    >>> ImageEncoder().fit_transform(["swatch.png"]).shape
    (1, 384)
    """

    architecture, subject = "dinov2", "pictures"

    def _default(self, cells: Sequence[str]) -> str:
        return PICTURES

    def _content(self, cell: str) -> bytes:
        require_file(Path(cell))
        try:
            return bytes.fromhex(digest(cell))
        except OSError as error:
            raise PictureError(error.strerror) from error

    def _jobs(self, network: Any, cells: Mapping[bytes, str]) -> list[Job]:
        def embed(cell: str) -> Array:
            return network(central_square(Path(cell), network.side))[None]

        return [([key], partial(embed, cell)) for key, cell in cells.items()]
