"""What the encoders of text and of pictures share: the choice of model, the cache, and the threads."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewlabel._operators import unit_rows
from fewlabel._utils import Array, Run, as_pandas, each, is_auto, running, warn
from fewlabel.encoders._cache import open_cache
from fewlabel.encoders._checkpoint import Checkpoint, EncoderError, require_extra
from fewlabel.encoders._pictures import PictureError

Job: TypeAlias = tuple[list[bytes], Callable[[], Array]]  # some keys, and what gives their vectors

_CHUNK = 4096  # distinct cells that are looked up, embedded and stored at a time


class Embedded(NamedTuple):
    vectors: Array  # float32; zeros for a blank cell or a fault
    faults: dict[str, str]  # why a cell could not be read, by its text


class PretrainedEncoder(TransformerMixin, BaseEstimator):
    architecture: ClassVar[str]
    subject: ClassVar[str]  # what it reads, for messages

    def __init__(
        self, model: Any = "auto", cache: bool = True, *, n_jobs: int | None = None, verbose: bool = False
    ) -> None:
        self.model = model
        self.cache = cache
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Settle on a model, and download it if need be. Nothing is learned."""
        cells = self._cells(X)
        if not isinstance(self.cache, bool | np.bool_):
            raise ValueError(
                f"cache must be True or False, not {self.cache!r}. FEWLABEL_CACHE sets its folder."
            )
        if not isinstance(self.model, str | os.PathLike):
            _method(self.model)
            self.name_, self.revision_, self.checksum_ = type(self.model).__name__, None, None
            return self
        require_extra()
        found = Checkpoint.find(self._default(cells) if is_auto(self.model) else os.fspath(self.model))
        if found.architecture != self.architecture:
            raise EncoderError(f"{found.name} is no encoder of {self.subject}.")
        self.name_, self.revision_, self.checksum_ = found.name, found.revision, found.checksum
        return self

    def transform(self, X: Any) -> Array:
        """A float32 row for each cell of one column. Before `fit`, it fits on these."""
        cells = self._cells(X)
        if not hasattr(self, "name_"):
            self.fit(cells)
        with running(self.n_jobs, self.verbose) as run:
            vectors, faults = self.embed(cells, run)
        if faults:
            warn(f"{describe_faults(faults)} Their rows are zeros.")
        return vectors

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        stem = type(self).__name__.lower() if input_features is None else input_features[0]
        return np.array([f"{stem}{at}" for at in range(self._width(self._checkpoint()))], dtype=object)

    def embed(self, cells: Iterable[str], run: Run) -> Embedded:
        """Each distinct cell once. Whatever has been embedded is cached, even if this is interrupted."""
        codes, distinct = pd.factorize(np.array([cell.strip() or None for cell in cells], object))
        if self.checksum_ is None:
            return self._by_object(codes, distinct.tolist())
        checkpoint, faults = self._checkpoint(), dict[str, str]()
        vectors = np.zeros((len(codes), self._width(checkpoint)), np.float32)
        model = f"{checkpoint.checksum} {checkpoint.prefix}".encode()
        with open_cache(self.cache) as cache:
            for first in range(0, len(distinct), _CHUNK):
                part = distinct[first : first + _CHUNK]
                keys = {cell: _key(model, self._content, cell, faults) for cell in part}
                known = {key: found for key in keys.values() if key and (found := cache.get(key)) is not None}
                wanted = {key: cell for cell, key in keys.items() if key and key not in known}
                fresh, failed = dict[bytes, Array](), dict[bytes, str]()
                try:
                    jobs = self._jobs(_network(checkpoint), wanted) if wanted else []
                    share = _part_of(run, first, len(part), len(distinct))
                    _work(jobs, fresh, failed, f"Embedding the {self.subject}", share)
                finally:
                    cache.put(fresh)
                faults |= {cell: failed[key] for cell, key in keys.items() if key in failed}
                known |= fresh
                rows = np.flatnonzero((codes >= first) & (codes < first + _CHUNK))
                nothing = np.zeros(vectors.shape[1], np.float32)
                vectors[rows] = np.array([known.get(keys[cell], nothing) for cell in part])[
                    codes[rows] - first
                ]
        return Embedded(vectors, faults)

    def _default(self, cells: Sequence[str]) -> str:
        raise NotImplementedError

    def _content(self, cell: str) -> bytes:
        """All that its vector depends on, besides the model."""
        raise NotImplementedError

    def _jobs(self, network: Any, cells: Mapping[bytes, str]) -> list[Job]:
        raise NotImplementedError

    def _checkpoint(self) -> Checkpoint:
        if self.checksum_ is None:
            raise ValueError(f"The width of a {self.name_}'s vectors is not known beforehand.")
        if (found := Checkpoint.find(self.name_, self.revision_)).checksum != self.checksum_:
            raise EncoderError(
                f"The encoder {self.name_} has other weights or settings than it had in fit: its checksum is "
                f"{found.checksum:.12}, not {self.checksum_:.12}. Restore its files, or fit again."
            )
        return found

    def _width(self, checkpoint: Checkpoint) -> int:
        return int(checkpoint.read("config.json")["hidden_size"])

    def _by_object(self, codes: Array, cells: list[str]) -> Embedded:
        if not cells:
            return Embedded(np.zeros((len(codes), 0), np.float32), {})
        found = _method(self.model)(cells)
        found = found.toarray() if sp.issparse(found) else found.cpu() if hasattr(found, "cpu") else found
        found = np.asarray(found, np.float32)
        if found.ndim != 2 or len(found) != len(cells) or not found.size or not np.isfinite(found).all():
            raise ValueError(
                f"The encoder {self.name_} must give a row of finite numbers for each of the {len(cells):,} "
                f"{self.subject}. It gave an array of shape {found.shape}."
            )
        vectors = found[codes]
        vectors[codes < 0] = 0
        return Embedded(vectors, {})

    def _cells(self, X: Any) -> list[str]:
        cells = np.array(list(X) if isinstance(X, map | filter) else as_pandas(X), dtype=object)
        if cells.ndim == 0 or cells.shape[1:] not in ((), (1,)):
            given = "one value" if cells.ndim == 0 else f"a table of shape {cells.shape}"
            raise ValueError(
                f"{type(self).__name__} takes a list or one column of {self.subject}, not {given}."
            )
        return ["" if pd.isna(cell) is True else str(cell) for cell in cells.ravel()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        return tags


def describe_faults(faults: Mapping[str, str], most: int = 5) -> str:
    examples = [f"{cell!r:.200} ({reason})" for cell, reason in list(faults.items())[:most]]
    more = f" and {len(faults) - len(examples):,} more" * (len(faults) > len(examples))
    return f"{len(faults):,} picture{'s' * (len(faults) > 1)} could not be read: {', '.join(examples)}{more}."


def _method(model: Any) -> Callable[[list[str]], Any]:
    if not callable(method := getattr(model, "encode", None) or getattr(model, "transform", None)):
        raise ValueError(
            f'An encoder is "auto", a model\'s name or folder, or an object with encode or transform; '
            f"not {model!r:.80}."
        )
    return method


def _key(model: bytes, content: Callable[[str], bytes], cell: str, faults: dict[str, str]) -> bytes:
    """Empty after a fault."""
    try:
        return hashlib.sha256(model + b"\0" + content(cell)).digest()
    except PictureError as error:
        faults[cell] = str(error)
        return b""


def _work(jobs: list[Job], done: dict[bytes, Array], failed: dict[bytes, str], stage: str, run: Run) -> None:
    def one(job: Job) -> None:
        try:
            done.update(zip(job[0], unit_rows(job[1]()), strict=True))
        except PictureError as error:
            failed.update(dict.fromkeys(job[0], str(error)))

    each(one, jobs, stage, run)


def _part_of(run: Run, first: int, size: int, total: int) -> Run:
    if (show := run.progress) is None:
        return run
    return Run(run.threads, lambda stage, done: show(stage, (first + done * size) / total))


@lru_cache(maxsize=3)
def _network(checkpoint: Checkpoint) -> Any:
    from fewlabel.encoders.networks import Bert, Dinov2

    try:
        return {"bert": Bert, "dinov2": Dinov2}[checkpoint.architecture](checkpoint)
    except Exception as error:  # tokenizers and safetensors raise nothing narrower
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EncoderError(f"The encoder {checkpoint.name} cannot be run: {reason}.") from error
