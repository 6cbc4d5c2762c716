"""What a person is shown of a project, as plain values."""

from itertools import chain, islice
from typing import Any

import numpy as np

from fewlabel.workflows._outcome import measured_facts
from fewlabel.workflows.project._journal import Step
from fewlabel.workflows.project._learner import Suspect
from fewlabel.workflows.project._project import Project

_GRID, _BRIEF, _EXAMPLES = 36, 400, 5  # rows; characters of a cell in a list; and unreached rows
_ACCURACIES = 0.8, 0.9, 0.95, 0.99  # for which a threshold is given


class Views:
    def __init__(self, project: Project) -> None:
        self._project, self._rows = project, project.rows
        self._order = np.random.default_rng(project.seed).permutation(len(project.read.records))

    def table(self) -> dict[str, Any]:
        """What never changes."""
        project, records = self._project, self._project.read.records
        return {
            "title": records.table.path.name,
            "sheet": records.table.sheet and records.table.sheet.title,
            "target": project.read.name,
            "rows": len(records),
            "hidden": int(records.hidden.sum()),
            "columns": [{"name": name, "kind": kind} for name, kind in self._rows.kinds.items()],
            "store": project.store.path.name,
            "warnings": project.warnings,
        }

    def status(self) -> dict[str, Any]:
        with (project := self._project).lock:
            answers, estimate = project.answers, project.snapshot.estimate
            last, checking = next(reversed(project.journal.steps), 0), answers.checking
            result, counts = checking and answers.measured and checking.result(), answers.counts.tolist()
            return {
                "revision": project.revision,
                "fitted": project.fitted_revision,
                "error": project.error,
                "labeled": sum(counts),
                "classes": [
                    {"name": name, "description": text, "labels": count}
                    for (name, text), count in zip(answers.classes.items(), counts, strict=True)
                ],
                "undo": {"key": last, "text": _describe(project.journal.steps[last])} if last else None,
                "estimate": estimate and estimate._asdict(),
                "measured": result.accuracy if result else None,
                "suspects": len(self._suspects()),
                "check": checking and {"size": len(checking.check.rows), "waiting": len(checking.waiting)},
            }

    def next_row(self, first: int = -1, unreached: bool = False) -> dict[str, Any]:
        """The row to label, or `first` if that is open."""
        with (project := self._project).lock:
            answers, snapshot, rows = project.answers, project.snapshot, project.open_rows
            fresh = rows.copy()
            fresh[list(answers.skipped)] = False
            # A row that was unticked is one on which the model was sure and wrong.
            lists = [snapshot.unreached] if unreached else [list(answers.passed), snapshot.queue, self._order]
            ranked = [each[fresh[each]][:1].tolist() for each in (np.asarray(one, int) for one in lists)]
            again = [] if unreached else [row for row in answers.skipped if rows[row]]
            wanted = [first] if 0 <= first < len(rows) and rows[first] else []
            if (row := next(chain(wanted, *ranked, again), None)) is None:
                return {"card": None}
            card = self._rows.card(row) | {"skipped": row in answers.skipped}
            return {"card": card, "chances": self._chances(row)}

    def grid(self, label: str, words: str = "") -> dict[str, Any]:
        """The open rows that are surest to be of a class: among a search's hits, or else its predictions."""
        hits = self._rows.search(words)
        with (project := self._project).lock:
            snapshot, chances = project.snapshot, np.zeros(len(hits))
            hits &= project.open_rows
            hits[[row for row, classes in project.answers.passed.items() if label in classes]] = False
            if known := label in snapshot.classes:
                own = snapshot.likeliest == snapshot.classes.index(label)
                chances = np.sum(snapshot.chances * own, axis=1)
            if not words.strip():
                hits &= own[:, 0] if known else False
        rows = np.flatnonzero(hits)
        cards = [
            self._rows.card(row, _BRIEF) | {"chance": float(chances[row]) if known else None}
            for row in rows[np.argsort(-chances[rows], kind="stable")[:_GRID]]
        ]
        return {"cards": cards, "hits": len(rows)}

    def suspect(self, first: int = -1) -> dict[str, Any]:
        """The most doubtful label, or that of row `first` if it has one. With a doubtful one come its
        nearest labelled rows."""
        with (project := self._project).lock:
            answers, suspects = project.answers, {one.row: one for one in self._suspects()}
            is_labeled = 0 <= first < len(answers.codes) and answers.codes[first] >= 0
            if (row := first if is_labeled else next(iter(suspects), None)) is None:
                return {"card": None}
            doubt = suspects.get(row)
            near = [other for other in doubt.neighbors if answers.codes[other] >= 0] if doubt else []
            card = self._rows.card(row) | {
                "label": answers.label_of(row),
                "doubt": doubt and doubt.probability,
            }
            return {"card": card, "chances": self._chances(row), "neighbors": self._with_labels(near)}

    def labeled(self, words: str = "") -> list[dict[str, Any]]:
        """Labelled rows that have these words, the latest answers first."""
        hits = self._rows.search(words)
        with (project := self._project).lock:
            hits &= project.answers.codes >= 0
            steps = (step for step in reversed(project.journal.steps.values()) if "label" in step)
            latest = (row for step in steps for row in step["rows"] if row >= 0 and hits[row])
            rows = chain(islice(latest, _GRID), np.flatnonzero(hits)[:_GRID].tolist())
            return self._with_labels(list(dict.fromkeys(rows))[:_GRID])

    def progress(self) -> dict[str, Any]:
        with (project := self._project).lock:
            snapshot = project.snapshot
            unreached = list(
                dict.fromkeys(snapshot.unreached[project.open_rows[snapshot.unreached]].tolist())
            )
            return {
                "history": project.store.estimates(),
                "totals": list(snapshot.totals.items()),
                "next_gain": snapshot.next_gain,
                "cautions": snapshot.cautions,
                "unreached": len(unreached),
                "examples": [self._rows.card(row, _BRIEF) for row in unreached[:_EXAMPLES]],
                "columns": list(snapshot.columns.items()),
                "notes": project.read.records.notes + project.read.target.notes + snapshot.notes,
            }

    def check(self) -> dict[str, Any]:
        """Its next row, with no word of the prediction; and only when none is left, its result."""
        with (project := self._project).lock:
            checking, current = project.answers.checking, project.answers.measured is not None
            if checking and (waiting := checking.waiting):
                return {"card": self._rows.card(waiting[0])}
            result = checking.result() if checking else None
        if result is None:
            return {"card": None, "result": None}
        thresholds = [
            [wanted, result.threshold(wanted), result.accepted_share(wanted)] for wanted in _ACCURACIES
        ]
        facts = measured_facts(result, _ACCURACIES[0])
        more = {"classes": list(facts["classes"].items()), "thresholds": thresholds, "current": current}
        return {"card": None, "result": facts | more}

    def _with_labels(self, rows: list[int]) -> list[dict[str, Any]]:
        return [self._rows.card(row, _BRIEF) | {"label": self._project.answers.label_of(row)} for row in rows]

    def _suspects(self) -> list[Suspect]:
        answers = self._project.answers
        return [
            one
            for one in self._project.snapshot.suspects
            if one.row not in answers.reviewed
            and answers.codes[one.row] >= 0
            and answers.label_of(one.row) == one.given
        ]

    def _chances(self, row: int) -> list[tuple[str, float]]:
        if not (snapshot := self._project.snapshot).classes:
            return []
        names = (snapshot.classes[code] for code in snapshot.likeliest[row])
        return list(zip(names, snapshot.chances[row].tolist(), strict=True))


def _describe(step: Step) -> str:
    """For the button that undoes it."""
    size = len(step.get("rows", ()))
    match step:
        case {"kind": "classes", "named": named}:
            return f"Named {', '.join(named)}"
        case {"kind": "rename", "old": old, "new": new}:
            return f"Described {old}" if old == new else f"Renamed {old} to {new}"
        case {"kind": "merge", "old": old, "new": new}:
            return f"Merged {old} into {new}" if new else f"Removed {old}"
        case {"kind": "check"}:
            return f"Drew a check of {size:,} rows"
        case {"kind": "label", "rows": [], "label": label}:
            return f"Marked rows as not {label}"
        case {"kind": "review", "label": label}:
            return f"Settled a row as {label}"
        case {"label": str(label)}:
            return f"Labelled {'a row' if size == 1 else f'{size:,} rows'} as {label}"
    return "Skipped a row"
