"""The columns that fewlabel appends, and how to know them again in a file."""

from collections.abc import Sequence

from fewlabel.tables._names import columns_like, numbered

RESULTS = ("predicted", "confidence", "suspect", "next", "unreached")
CHECK = ("check", "checkplan")  # a random check's marks, and its design


def result_columns(names: Sequence[str]) -> set[str]:
    """Those that an earlier run wrote: two or more results for one subject. One alone may be the user's."""
    by_subject: dict[str, list[str]] = {}
    for name in names:
        subject, _, result = name.casefold().rpartition("_")
        if subject and result in RESULTS:
            by_subject.setdefault(subject, []).append(name)
    found = {name for group in by_subject.values() if len(group) > 1 for name in group}
    checked = [name.rpartition("_")[0] for name in names if name.casefold().endswith(f"_{CHECK[1]}")]
    return found.union(*(check_columns(subject, names) for subject in checked))


def check_columns(subject: str, names: Sequence[str]) -> list[str]:
    """Those of an earlier check, its design last. Without that, a column of marks may be the user's."""
    marks, design = (columns_like(f"{subject}_{each}", names)[:1] for each in CHECK)
    return marks + design if design else []


def own_columns(names: Sequence[str]) -> list[str]:
    """Without earlier results."""
    results = result_columns(names)
    return [name for name in names if name not in results]


def headless_width(names: Sequence[str]) -> int | None:
    """The number of columns, if they are known by position alone."""
    own = own_columns(names)
    return len(own) if own == numbered(len(own)) else None


def name_results(subject: str, results: Sequence[str], names: Sequence[str]) -> list[str]:
    """What to call these results in a table with those columns, of which earlier results are replaced."""
    chosen = [(columns_like(f"{subject}_{each}", names) or [f"{subject}_{each}"])[0] for each in results]
    if taken := set(chosen) & set(names) - result_columns(names):
        raise ValueError(f"The results would overwrite your column {taken.pop()!r}. Rename or delete it.")
    return chosen
