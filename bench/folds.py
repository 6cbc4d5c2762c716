"""The array sets that the networks are trained on, and networks that have each seen only half of them."""

import shutil
from pathlib import Path

from fewlabel.auto import _networks

ARRAY_SETS = [
    "20newsgroups", "caltech101_hog", "citeseer", "cora", "dna", "dry_bean", "electricity", "gas_drift",
    "labelme_crowd", "mammography", "mfeat", "mnist", "music_crowd", "pendigits", "satimage", "segment",
    "spambase", "sslbook_bci", "sslbook_coil", "sslbook_digit1", "sslbook_g241c", "sslbook_text",
    "sslbook_usps", "weather", "webkb_course",
]  # fmt: skip
FOLDS = 2
FOLD_OF = {name: at % FOLDS for at, name in enumerate(ARRAY_SETS)}  # the fold whose networks never see it
_SHIPPED, _FOLDER = _networks.WEIGHTS, Path(__file__).parents[1] / "build" / "folds"


def use_fold(fold: int | None) -> None:
    """From now on the package takes its networks from that fold. The process has seen no array set."""
    _networks.WEIGHTS = _SHIPPED if fold is None else _FOLDER / str(fold)
    if fold is not None:
        _networks.WEIGHTS.mkdir(parents=True, exist_ok=True)
        shutil.copy(_SHIPPED / "process.npz", _networks.WEIGHTS)
    _networks.trained.cache_clear()


def leave_out(name: str) -> None:
    """Use networks that have not seen this set. `train.py --fold` must have made them."""
    use_fold(FOLD_OF.get(name))
