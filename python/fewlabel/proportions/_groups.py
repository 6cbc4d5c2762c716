"""Bags and labels together, laid out as the core takes them, and the training rows' labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from fewlabel._utils import Array, Run, core, is_auto, warn
from fewlabel.labels import UNLABELED, Labels, read_labels, read_more_labels, require_entry_per_row
from fewlabel.proportions._reading import NO_BAG, Bags


@dataclass(frozen=True)
class Groups:
    """Group g holds rows[starts[g]:starts[g + 1]]. The `mixed` bags come first, without their labelled rows;
    then comes one group for each class that has labelled rows."""

    rows: Array
    starts: Array
    counts: Array
    variances: Array
    mixed: int
    sampled: Array  # for each mixed bag

    @classmethod
    def build(cls, bags: Bags, codes: Array, label_pure_bags: bool = True) -> "Groups":
        """`codes` are the rows' given labels. A bag known to hold one class may label its rows too."""
        classes, known = len(bags.classes), codes != UNLABELED
        inside = bags.of_row != NO_BAG
        sizes = np.bincount(bags.of_row[inside & ~known], minlength=len(bags.counts))
        taken = np.zeros_like(bags.counts)
        np.add.at(taken, (bags.of_row[inside & known], codes[inside & known]), 1)
        counts = np.maximum(bags.counts - taken, 0)
        counts *= (sizes / np.maximum(counts.sum(axis=1), 1e-300))[:, None]
        pure = (np.count_nonzero(counts, axis=1) == 1) & ~bags.variances.any(axis=1) & label_pure_bags
        mixed = np.flatnonzero(~pure & (sizes > 0))

        group_of_bag = np.append(len(mixed) + counts.argmax(axis=1), -1)  # the extra entry serves NO_BAG
        group_of_bag[mixed] = np.arange(len(mixed))
        group_of_row = np.where(known, len(mixed) + codes, group_of_bag[bags.of_row])
        rows = np.flatnonzero(group_of_row >= 0)
        sizes = np.bincount(group_of_row[rows], minlength=len(mixed) + classes)
        labeled = np.flatnonzero(sizes[len(mixed) :])
        certain = (labeled[:, None] == np.arange(classes)) * sizes[len(mixed) + labeled, None]
        return cls(
            rows=rows[np.argsort(group_of_row[rows], kind="stable")].astype(np.int32),
            starts=_starts(sizes[sizes > 0]),
            counts=np.vstack([counts[mixed], certain]),
            variances=np.vstack([bags.variances[mixed], np.zeros(certain.shape)]),
            mixed=len(mixed),
            sampled=bags.sampled[mixed],
        )

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @property
    def shares(self) -> Array:
        return self.counts / self.sizes[:, None]

    @property
    def offsets(self) -> Array:
        """Added to the logits, they rule out a class that nothing holds."""
        return np.where(self.counts.any(axis=0), 0, -1e30)

    @property
    def parts(self) -> tuple[Array, Array, Array, int]:
        """The groups as the core takes them."""
        return self.starts, self.counts, self.variances, self.mixed

    def halves(self, most: int, rng: np.random.Generator) -> list["Groups"]:
        """Two random parts with up to `most` whole bags each, and the same share of the labelled rows."""
        parts = max(2, -(-self.mixed // most))
        of_bags = np.repeat(rng.permutation(self.mixed), self.sizes[: self.mixed])
        dealt = np.r_[of_bags, np.arange(len(self.rows) - len(of_bags))] % parts
        return [self._subset(dealt == part) for part in range(2)]

    def _subset(self, chosen: Array) -> "Groups":
        sizes = np.add.reduceat(chosen.astype(np.int64), self.starts[:-1])
        kept, counts = sizes > 0, self.counts * (sizes / self.sizes)[:, None]
        sampled = self.sampled[kept[: self.mixed]]
        return Groups(
            self.rows[chosen], _starts(sizes[kept]), counts[kept], self.variances[kept], len(sampled), sampled
        )

    def check_informative(self, classes: Array) -> None:
        """Raise if nothing tells the classes apart, and warn if little does."""
        if not len(self.rows):
            raise ValueError("No row is in a bag or has a label, so there is nothing to learn from.")
        shares, present = self.shares, self.counts.any(axis=0)
        if np.ptp(shares, axis=0).max() < 1e-9:
            found = "All bags have the same proportions"
            if len(shares) == 1 and self.mixed:
                found += ", as there is only one bag"
            if present.sum() == 1:
                found += f", with only one class, {classes[present].tolist()[0]!r}"
            raise ValueError(
                f"{found}, so nothing says which rows belong to which class. Add bags with other "
                "proportions, or label a row of each class."
            )
        if not present.all():
            warn(f"No bag or label holds the classes {classes[~present].tolist()}.")
        rank = np.linalg.matrix_rank(shares.T @ shares, hermitian=True, rtol=1e-12)
        if rank < present.sum():
            found = f"The proportions have rank {rank}, less than the {present.sum()} classes"
            if len(shares) < present.sum():
                found = f"There are fewer bags ({len(shares)}) than classes ({present.sum()})"
            warn(
                f"{found}, so classes may be mistaken for each other. More varied bags, or a label for each "
                "class, would settle that."
            )

    def label(self, logits: Array, run: Run) -> tuple[Array, Array]:
        """Distributions and labels for all rows, from the model's logits and their groups' counts."""
        distributions = softmax(logits, axis=1)
        # An uncertain count of zero does not rule its class out.
        possible = np.maximum(self.counts, np.sqrt(self.variances) / 2)
        groups = (self.starts, possible, self.variances, 0)
        distributions[self.rows] = core.match_counts(logits[self.rows], groups, run)
        labels = distributions.argmax(axis=1)
        counted = np.zeros(len(self.counts), dtype=bool)
        counted[: self.mixed] = ~self.sampled
        if counted.any():
            rows, sizes = self.rows[np.repeat(counted, self.sizes)], self.sizes[counted]
            groups = (_starts(sizes), _whole(self.counts[counted], sizes), self.variances[counted], 0)
            # A bag's scales change no assignment's rank, and leave few rows to move.
            assigned = core.assign_labels(np.log(np.maximum(distributions[rows], 1e-300)), groups, run)
            moved = assigned != labels[rows]
            labels[rows] = assigned
            distributions[rows[moved]] = _favour(distributions[rows[moved]], assigned[moved])
        return distributions, labels


def read_labels_among(y: Any, classes: Array, unlabeled: Any, rows: int) -> Labels:
    """`y`, or no label at all, where the classes are already known. They settle which values are markers."""
    names = classes.tolist()
    marker = (
        None if is_auto(unlabeled) and (-1 in names or "-1" in names) else read_labels([], unlabeled).marker
    )
    given = read_more_labels(np.full(rows, np.nan) if y is None else y, names, marker, is_auto(unlabeled))
    require_entry_per_row(given.codes, rows)
    if foreign := [name for name in given.classes.tolist() if name not in names]:
        raise ValueError(
            f"y holds {foreign[0]!r}, but the classes of proportions are {names}. To name them, pass "
            "proportions as a frame with a column for each class."
        )
    codes = np.array([*map(names.index, given.classes.tolist()), UNLABELED], dtype=np.int32)
    return Labels(classes, codes[given.codes], given.marker)


def _starts(sizes: Array) -> Array:
    return np.concatenate([[0], np.cumsum(sizes)], dtype=np.int64)


def _whole(counts: Array, sizes: Array) -> Array:
    """Whole counts with the same sums, by the largest remainders."""
    floors = np.floor(counts)
    ranks = np.argsort(np.argsort(floors - counts, axis=1, kind="stable"), axis=1)
    return floors + (ranks < (sizes - floors.sum(axis=1))[:, None])


def _favour(distributions: Array, labels: Array) -> Array:
    """The least move towards each row's label that makes it the most probable class."""
    rows = np.arange(len(labels))
    lead = distributions.max(axis=1) - distributions[rows, labels] + 1e-9
    distributions[rows, labels] += lead
    return distributions / (1 + lead[:, None])
