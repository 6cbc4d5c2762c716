"""What an `encoder` parameter means for each kind of column."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from fewlabel._utils import is_auto
from fewlabel.encoders._base import PretrainedEncoder
from fewlabel.encoders._checkpoint import Checkpoint
from fewlabel.encoders._image import ImageEncoder
from fewlabel.encoders._text import TextEncoder

_KINDS = (TextEncoder, ImageEncoder)


@dataclass(frozen=True)
class Choice:
    """The encoder that was named, if any. A column of the other kind gets the default one."""

    named: PretrainedEncoder | None = None
    is_object: bool = False  # of another library, so that nothing tells what it reads

    @classmethod
    def of(cls, encoder: Any) -> "Choice | None":
        """None for no encoders. FEWLABEL_ENCODER, if set, is what "auto" stands for."""
        if is_auto(encoder):
            encoder = os.environ.get("FEWLABEL_ENCODER") or encoder
        if encoder is None or (isinstance(encoder, str) and encoder.lower() == "none"):
            return None
        if is_auto(encoder) or isinstance(encoder, PretrainedEncoder):
            return cls(None if is_auto(encoder) else encoder)
        if not isinstance(encoder, str | os.PathLike):
            return cls(TextEncoder(encoder).fit([]), is_object=True)
        architecture = Checkpoint.find(os.fspath(encoder)).architecture
        return cls(next(kind(os.fspath(encoder)) for kind in _KINDS if kind.architecture == architecture))

    def without_text(self) -> "Choice":
        """An object reads a table's free text, or else its pictures."""
        return Choice(ImageEncoder(self.named.model)) if self.named and self.is_object else self

    def fit(self, kind: type[PretrainedEncoder], cells: Sequence[str]) -> PretrainedEncoder:
        if not isinstance(self.named, kind):
            return kind(cache=self.named is None or self.named.cache).fit(cells)
        return copy(self.named) if hasattr(self.named, "name_") else copy(self.named).fit(cells)
