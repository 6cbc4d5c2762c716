"""A workflow's outcome, in words or as JSON."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fewlabel.cli._measured import measured_lines
from fewlabel.cli._messages import listed, printable
from fewlabel.columns import some
from fewlabel.report import by_reading
from fewlabel.workflows import Outcome, Place, measured_facts

_MARGINS = 0.05, 0.02  # of the accuracy, for which the size of a check is given


def render(outcome: Outcome, as_json: bool) -> str:
    return json.dumps(_facts(outcome), indent=2) if as_json else "\n".join(map(printable, _lines(outcome)))


def _facts(outcome: Outcome) -> dict[str, Any]:
    names = "notes rows labeled files sample bags bad columns mean_confidence cautions unreached"
    facts = {name: value for name in names.split() if (value := getattr(outcome, name)) is not None}
    if outcome.totals is not None:
        facts["classes"] = outcome.totals[["given", "new"]].to_dict("index")
    if estimate := outcome.estimate:
        facts |= zip(["estimated_accuracy", "accuracy_interval", "gain"], estimate, strict=True)
    if (expected := outcome.expected) is not None:
        facts["expected_totals"] = expected.round(1).to_dict("index")
    if outcome.next_gain:
        facts["next_gain"] = dict(zip(["labels", "gain"], outcome.next_gain, strict=True))
    if outcome.measured:
        facts |= measured_facts(*outcome.measured)
    if outcome.stream:
        facts |= {"accuracy": outcome.stream.accuracy, "classes": outcome.stream.classes}
    for key, places in ("suspect", outcome.suspects), ("next", outcome.upcoming), ("check", outcome.to_check):
        if places is not None:
            facts[key] = [{"file": file, "row": row} if file else row for file, row in places]
    return facts | {name: str(path) for name, path in outcome.written.items() if path}


def _lines(outcome: Outcome) -> Iterator[str]:
    yield f"Read {outcome.rows:,} rows{_of_them(outcome)}."
    if outcome.sample:
        yield f"Learned from a sample of {outcome.sample:,} rows."
    yield from outcome.notes
    if outcome.columns:
        alike = by_reading(dict(outcome.columns)).items()
        yield from listed("Columns:", [f"  {some(names)}: {how.replace(': ', ', ')}" for how, names in alike])
    if outcome.totals is not None:
        yield from _totals(outcome.totals[["given", "new"] if outcome.labeled else ["new"]], outcome.expected)
    if outcome.measured:
        yield from measured_lines(*outcome.measured)
    yield from _quality(outcome)
    yield from _advice(outcome)
    if written := [str(path) for path in outcome.written.values() if path]:
        yield f"Wrote {', '.join(written)}."


def _totals(counts: pd.DataFrame, expected: pd.DataFrame | None) -> list[str]:
    title = "".join(f"{key:>10}" for key in counts)
    rows = ["".join(f"{count:10,}" for count in row) for row in counts.itertuples(index=False)]
    if expected is not None:
        title += f"  {'estimated new (90% range)':>28}"
        ranges = ("{:,.0f} ({:,.0f} to {:,.0f})".format(*each) for each in expected.itertuples(index=False))
        rows = [f"{row}  {each:>28}" for row, each in zip(rows, ranges, strict=True)]
    return listed(f"{title}  class", [f"{row}  {name}" for row, name in zip(rows, counts.index, strict=True)])


def _of_them(outcome: Outcome) -> str:
    if outcome.bags is not None:
        return f": {outcome.bagged:,} in {outcome.bags:,} bags, {outcome.labeled:,} labelled"
    if outcome.bad is not None:
        return f": {outcome.labeled:,} labelled, {outcome.bad:,} bad"
    files = f" (files: {outcome.files:,})" if outcome.files else ""
    return "" if outcome.labeled is None else f", {outcome.labeled:,} of them labelled{files}"


def _quality(outcome: Outcome) -> Iterator[str]:
    if outcome.estimate:
        accuracy, (low, high), gain = outcome.estimate
        subject = "on new rows" if outcome.labeled == outcome.rows else "of the new labels"
        yield f"Estimated accuracy {subject}: {accuracy:.0%} (90% interval: {low:.0%} to {high:.0%})."
        yield f"Estimated gain over the labelled rows alone: {100 * gain:+.1f} points."
    if outcome.next_gain:
        more, gain = outcome.next_gain
        yield f"Estimated gain from the next {more} labels: roughly {100 * gain:.1f} points."
        if not (outcome.check or outcome.files):
            yield "None of this is measured. For that, add --check 100."
    yield from (f"Caution: {caution}" for caution in outcome.cautions or [])
    if outcome.unreached:
        column = next(name for name in outcome.added if name.casefold().endswith("_unreached"))
        yield f"Guessed, as no label speaks for them ({column}): {outcome.unreached:,}."
    if outcome.mean_confidence is not None:
        subject = "" if outcome.labeled is None else " of the new labels"
        yield f"Mean confidence{subject}: {outcome.mean_confidence:.0%}."
    if outcome.stream and outcome.stream.sample:
        yield f"  (as in the first {outcome.stream.sample:,} rows)"
    if outcome.stream and outcome.stream.accuracy is not None:
        yield f"Labelled rows predicted right before they were learned: {outcome.stream.accuracy:.1%}."


def _advice(outcome: Outcome) -> Iterator[str]:
    if outcome.suspects:
        yield f"Labels that look wrong ({outcome.added[2]}): {_places(outcome.suspects)}."
    elif not outcome.checks_labels:
        yield "This --method does not check the given labels. The default does."
    elif outcome.suspects is not None and outcome.totals is not None and sum(outcome.totals["given"] > 0) > 1:
        yield "No given label looks wrong."
    if outcome.upcoming:
        how = ", then run again" if outcome.files else f" in {outcome.written['output']}, and run again on it"
        yield f"Label these next{how} ({outcome.added[3]}): {_places(outcome.upcoming)}."
    if outcome.check and outcome.to_check:
        how = f"label this sample of {len(outcome.to_check):,}, and run fewlabel verify"
        yield f"To measure the accuracy, {how} ({outcome.added[-2]}): {_places(outcome.to_check)}."
        needs = (f"{outcome.check.rows_needed(each):,} rows for +/-{100 * each:g}" for each in _MARGINS)
        yield f"For a margin in points, a check needs about {' and '.join(needs)}."


def _places(places: list[Place]) -> str:
    if places[0].file:
        return some([f"{file} row {row}" for file, row in places], 4)
    return f"row {some([place.row for place in places])}"
