"""The base class of the learners on a graph."""

from dataclasses import KW_ONLY
from typing import Any

from sklearn.utils import Tags

from fewlabel._base import FewLabelClassifier, with_parameters
from fewlabel._utils import Array, Seed, Table, check_choice, warn
from fewlabel.graph._graphs import Graph
from fewlabel.labels import Labels


@with_parameters
class GraphClassifier(FewLabelClassifier):
    """A subclass writes `fit`, which ends in `_record_graph`."""

    _: KW_ONLY
    graph: str = "knn"
    metric: str = "auto"
    search: str = "auto"
    unlabeled: Any = "auto"
    random_state: Seed = 0
    n_jobs: int | None = None
    verbose: bool = False

    def predict_proba(self, X: Table) -> Array:
        """The weighted mean of the nearest training rows' distributions.

        With `graph="precomputed"`, each row of `X` holds a new row's weights to the training rows.
        """
        return self._evaluate(X, "scores")

    def _check_parameters(self) -> None:
        check_choice("graph", self.graph, ("knn", "precomputed"))
        check_choice("search", self.search, ("auto", "exact", "approximate"))

    def _record_graph(
        self, X: Table, labels: Labels, graph: Graph, distributions: Array, reached: Array
    ) -> None:
        """`distributions` and `reached` are by node."""
        if reached.mean() < 0.5:
            warn(
                f"No label reaches {1 - reached.mean():.0%} of the graph, so those rows (see unreached_) are "
                "only guessed. Label some of them, or link more rows, as with a higher n_neighbors."
            )
        self._record_input(X, labels)
        self._predictor = graph.predictor(distributions)
        self.unreached_ = ~reached[graph.nodes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.graph == "precomputed"
        return tags
