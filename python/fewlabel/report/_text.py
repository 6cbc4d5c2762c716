"""Values as short pieces of text. Escaping is left to the template."""

import re
from typing import Any

import numpy as np
import pandas as pd

# Controls, lone surrogates, and the marks that would reverse the page's own text after them.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]+")


def cell(value: Any, most: int = 40) -> str:
    """The start of a value, on one line."""
    if isinstance(value, float | np.floating) and not np.isnan(value):
        return f"{value:.0f}" if 1e5 <= abs(float(value)) < 1e16 else f"{value:.6g}"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    whole = str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value).strip()
    text = _UNPRINTABLE.sub(" ", whole[: 10 * most])
    return text if len(text) <= most and len(whole) <= 10 * most else text[: most - 1].rstrip() + "…"


def name(value: Any, most: int = 48) -> str:
    """Long names often differ only at the end, so it is the middle that goes."""
    text = _UNPRINTABLE.sub(" ", value if isinstance(value, str) else cell(value, 1000))
    return text if len(text) <= most else f"{text[: most * 2 // 3]}…{text[-(most // 3) + 1 :]}"


def percent(share: float) -> str:
    """Rounding never turns "nearly all" into all, or "a few" into none."""
    if 0.995 <= share < 1:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def chance(probability: float) -> str:
    """An estimate is never shown as a certainty."""
    return percent(min(max(probability, 0.001), 0.999))


def brief(count: int, largest: int) -> str:
    """Short enough to stand over a narrow bar, among others up to the `largest`."""
    if largest < 10_000 or count < 1000:
        return f"{count:,}"
    thousands = float(f"{count / 1e3:.2g}") if count < 100_000 else round(count / 1e3)
    return f"{thousands:g}k" if thousands < 1000 else f"{count / 1e6:.1f}M"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"
