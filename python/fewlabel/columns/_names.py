"""Which column a name means."""

import difflib
from collections.abc import Sequence
from functools import lru_cache

from fewlabel.columns._arrow import PADDING
from fewlabel.columns._cells import fold


@lru_cache(maxsize=2**15)
def fold_name(name: str) -> str:
    return fold(name.strip(PADDING))


def closest(name: str, names: Sequence[str], likeness: float = 0.7) -> str | None:
    """The one of `names` of which `name` may be a mistyping."""
    by_fold = {fold_name(known): known for known in names}
    close = difflib.get_close_matches(fold_name(name), by_fold, n=1, cutoff=likeness)
    return by_fold[close[0]] if close else None
