"""Whether some texts are English."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from fewlabel._utils import spread_positions

_SAMPLE, _CHARACTERS = 300, 300
_SURE, _MOST_FOREIGN = 0.5, 0.15  # `bench/encoders.py languages` shows the shares on either side
_NOT_FOREIGN = ("en", "zxx")  # the second is for numbers and codes


def is_english(texts: Sequence[str]) -> bool:
    """Short texts show their language only together, and a minority's only one by one."""
    sample = [texts[at][:_CHARACTERS] for at in spread_positions(len(texts), _SAMPLE)]
    together = _detector().classify(" ".join(sample))[0]
    return together in _NOT_FOREIGN and foreign_share(sample) <= _MOST_FOREIGN


def foreign_share(texts: Sequence[str]) -> float:
    found = map(_detector().classify, texts)
    return sum(language not in _NOT_FOREIGN and chance > _SURE for language, chance in found) / len(texts)


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
