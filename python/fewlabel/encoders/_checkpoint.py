"""A pretrained model's files, in a folder or from the Hugging Face Hub. None of them is code."""

import hashlib
import json
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fewlabel._utils import digest

_EXTRA = "diskcache huggingface_hub onnx onnxruntime PIL platformdirs py3langid safetensors tokenizers"
_WEIGHTS = "model.safetensors"
_FILES = (_WEIGHTS, "config.json", "tokenizer.json", "modules.json", "1_Pooling/config.json")
_NEEDED = {"bert": _FILES[:3], "dinov2": _FILES[:2]}  # by architecture
_E5_SMALL_V2 = (
    "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1"  # its weights, under any name
)


class EncoderError(ValueError):
    """A pretrained model cannot be had, or cannot be run."""


def require_extra() -> None:
    if not all(map(find_spec, _EXTRA.split())):
        raise EncoderError('Pretrained encoders need an extra. Run: pip install "fewlabel[pretrained]"')


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on the hub, or the whole path of a folder
    revision: str | None  # the hub's commit
    folder: Path
    checksum: str  # of all the files that are read

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> "Checkpoint":
        require_extra()
        if (folder := Path(name).expanduser()).is_dir() and revision is None:
            name = str(folder := folder.absolute())
        elif folder.is_absolute() or name.startswith("."):
            raise EncoderError(f"There is no folder {name} to read the encoder from.")
        else:
            revision = (folder := _download(name, revision)).name
        digests = [_digest(path) for file in _FILES if (path := folder / file).is_file()]
        found = cls(name, revision, folder, hashlib.sha256("".join(digests).encode()).hexdigest())
        if lacking := [f for f in _NEEDED.get(found.architecture, _FILES[:2]) if not (folder / f).is_file()]:
            raise EncoderError(f"The encoder {name} lacks {' and '.join(lacking)}.")
        if found.architecture not in _NEEDED:
            raise EncoderError(
                f"{name} is of the architecture {found.architecture!r}, and only BERT and DINOv2 are built "
                "in. Load it with another library, and pass that object."
            )
        return found

    @property
    def architecture(self) -> str:
        return str(self.read("config.json").get("model_type"))

    @property
    def weights(self) -> Path:
        return self.folder / _WEIGHTS

    @property
    def prefix(self) -> str:
        """E5 models were trained with one before every text, which their files do not record."""
        is_e5 = re.search(r"\be5-(small|base|large)", self.name) or _digest(self.weights) == _E5_SMALL_V2
        return "query: " if is_e5 else ""

    def read(self, file: str) -> Any:
        """A file of JSON; empty if there is none."""
        try:
            return json.loads(path.read_bytes()) if (path := self.folder / file).is_file() else {}
        except ValueError as error:
            raise EncoderError(f"The {file} of the encoder {self.name} is damaged: {error}") from error


def _download(name: str, revision: str | None) -> Path:
    """Once a model is on this machine, the hub is not asked again."""
    from huggingface_hub import snapshot_download

    options: dict[str, Any] = {"revision": revision, "allow_patterns": list(_FILES)}
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, local_files_only=True, **options))
        if (folder / _WEIGHTS).is_file():
            return folder
    try:
        files = snapshot_download(name, dry_run=True, **options)
        size = sum(file.file_size or 0 for file in files if file.will_download) / 1e6
        notice = (
            f"Downloading {name} ({size:,.0f} MB) from the Hugging Face Hub, once. No data of yours is sent."
        )
        print(notice, file=sys.stderr)
        return Path(snapshot_download(name, **options))
    except Exception as error:  # the hub's transports share no class of error
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise EncoderError(
            f"The encoder {name} is no folder, and could not be downloaded: {reason}"
        ) from error


def _digest(path: Path) -> str:
    status = path.stat()
    return _remembered_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=64)
def _remembered_digest(path: Path, *_: int) -> str:
    return digest(path)
