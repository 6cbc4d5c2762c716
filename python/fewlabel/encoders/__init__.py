"""Pretrained encoders of text and pictures, which run with the extra `pretrained`.

Of these names only `TextEncoder` and `ImageEncoder` are for users; the others serve the rest of fewlabel.
"""

from fewlabel.encoders._base import PretrainedEncoder, describe_faults
from fewlabel.encoders._checkpoint import EncoderError, require_extra
from fewlabel.encoders._choice import Choice
from fewlabel.encoders._image import ImageEncoder
from fewlabel.encoders._pictures import PICTURE_SUFFIXES, PictureError, thumbnail
from fewlabel.encoders._text import TextEncoder

__all__ = [
    "PICTURE_SUFFIXES",
    "Choice",
    "EncoderError",
    "ImageEncoder",
    "PictureError",
    "PretrainedEncoder",
    "TextEncoder",
    "describe_faults",
    "require_extra",
    "thumbnail",
]
