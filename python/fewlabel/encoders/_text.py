"""Texts as vectors."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from fewlabel.encoders._base import Job, PretrainedEncoder
from fewlabel.encoders._language import is_english

ENGLISH = "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_CHARACTERS = 10_000  # far more than the tokens that are read


class TextEncoder(PretrainedEncoder):
    """Turns a column of texts into vectors of length 1, from each one's first 128 tokens.

    A blank gives zeros.

    Parameters
    ----------
    model : "auto", str, path or object
        A BERT model's name on the Hugging Face Hub, or its folder. "auto" is e5-small-v2 if the texts given
        to `fit` are English, and else paraphrase-multilingual-MiniLM-L12-v2. An object's `encode` or
        `transform` is called with a list of texts, and its vectors are neither scaled nor cached.
    cache : bool
        Whether vectors are kept in the user's cache folder.
    n_jobs : int or None
        Threads; all cores by default.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    name_, revision_, checksum_ : str or None
        The model, its commit on the hub, and the SHA-256 of its files. Other files are refused.

    References
    ----------
    Wang et al. (2022). Text embeddings by weakly-supervised contrastive pre-training. It describes e5.

    Reimers and Gurevych (2020). Making monolingual sentence embeddings multilingual using knowledge
    distillation. EMNLP.

    Examples
    --------
    >>> from fewlabel.encoders import TextEncoder
    >>> TextEncoder().fit_transform(["Where is my parcel?", "I was charged twice"]).shape
    (2, 384)
    """

    architecture, subject = "bert", "texts"

    def _default(self, cells: Sequence[str]) -> str:
        texts = [self._readable(cell) for cell in dict.fromkeys(cells) if cell.strip()]
        return ENGLISH if not texts or is_english(texts) else MULTILINGUAL

    def _content(self, cell: str) -> bytes:
        return cell[:_MOST_CHARACTERS].encode(errors="replace")

    def _readable(self, cell: str) -> str:
        return self._content(cell).decode()

    def _jobs(self, network: Any, cells: Mapping[bytes, str]) -> list[Job]:
        batches = network.batches({key: self._readable(cell) for key, cell in cells.items()})
        return [(keys, partial(network, tokens)) for keys, tokens in batches]
