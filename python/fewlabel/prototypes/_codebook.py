"""A class-free codebook of the stream, with labels spread over it."""

from dataclasses import KW_ONLY
from typing import Any

from fewlabel._base import with_parameters
from fewlabel._utils import Array, Features, Run, Table, check_integer, check_real, core
from fewlabel.labels import StreamLabels
from fewlabel.prototypes._base import StreamClassifier
from fewlabel.prototypes._state import CodebookState, Store

MAX_ANCHORS = 8192  # the two anchors x anchors sums then take 1 GiB
MAX_NEIGHBORS = 64


@with_parameters
class OnlineCodebook(StreamClassifier):
    """One-pass label spreading over a codebook: the stream learner to try first when labels are scarce.

    Anchors follow all the rows, labelled or not. Anchors that are often near the same row are linked, and the
    labels spread along the links.

    Parameters
    ----------
    n_anchors : int
        More are slower and usually more accurate. At most 8,192.
    n_neighbors : int
        The anchors that describe each row. At most 64.
    smoothing : float
        How strongly linked anchors are made to agree, against fitting the labels. It can change mid-stream.
    half_life : float or None
        Rows after which the past counts half, for streams that drift. None never forgets.
    metric : "auto", "euclidean" or "cosine"
        "auto" is cosine if the stream begins with sparse rows of over 1,000 columns, and Euclidean otherwise.
    standardize : "auto", True or False
        Whether Euclidean distances divide each column by its running spread, and weigh it by how much it
        tells about the class. "auto" does so where the spreads show mixed units.
    unlabeled : "auto", None or a value
        What marks an unlabelled row in `y`, besides blanks. "auto" is -1, unless `classes` lists it.
    n_jobs : int or None
        Threads for prediction; all cores by default. Learning takes one.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        Those seen or declared so far, sorted.
    anchors_ : array of shape (anchors, columns)
        In the units of `X`; with the cosine metric, of its rows scaled to length 1.
    unlabeled_ : None or a value
        The marker in use.

    Notes
    -----
    The design is ours. The anchors follow the stream by online k-means, and the least used one moves to a row
    that is novel or whose anchor is crowded. A row's code z holds weights on its nearest anchors. With L the
    Laplacian of the sum of z z^T over all rows, the anchors' scores F minimise the labelled rows' squared
    error plus `smoothing` tr F^T (L + I / 100) F. The first prediction after the sums change solves for F. To
    make that rare, the newest rows wait before they enter the sums: at most 256 rows, and at most 1% of the
    labels.

    References
    ----------
    Liu, He and Chang (2010). Large graph construction for scalable semi-supervised learning. ICML. It is the
    usual citation for graphs of anchors.

    Examples
    --------
    >>> from fewlabel import OnlineCodebook
    >>> model = OnlineCodebook()
    >>> for celsius, state in [(21.0, "dry"), (12.5, "rain"), (13.0, None), (22.5, None)]:
    ...     model.learn_one({"celsius": celsius}, state)
    >>> model.predict_one({"celsius": 12.0})
    'rain'
    """

    _FIXED_PARAMETERS = (*StreamClassifier._FIXED_PARAMETERS, "n_anchors", "n_neighbors")

    n_anchors: int = 500
    _: KW_ONLY
    n_neighbors: int = 7
    smoothing: float = 0.4

    @property
    def anchors_(self) -> Array:
        return self._positions()

    def _check_options(self) -> tuple[Any, ...]:
        check_integer("n_anchors", self.n_anchors, 2, MAX_ANCHORS)
        check_integer("n_neighbors", self.n_neighbors, 1, MAX_NEIGHBORS)
        self._smoothing()
        return (self._retention(),)

    def _smoothing(self) -> float:
        return check_real("smoothing", self.smoothing, 1e-6, 1e6, "[]")

    def _new_state(self, store: Store) -> CodebookState:
        return CodebookState.empty(store, int(self.n_anchors), int(self.n_neighbors))

    def _with_classes(self, state: CodebookState, classes: int) -> CodebookState:
        return state.with_classes(classes)

    def _learn(self, state: Any, options: tuple[Any, ...], rows: Any, codes: Array, run: Run) -> None:
        core.codebook_learn(state, options, rows, codes, run)

    def _begin(self, X: Table, features: Features, labels: StreamLabels, codes: Array) -> None:
        super()._begin(X, features, labels, codes)
        self._solved: dict[tuple[float, float], Array] = {}  # the latest scores, by revision and smoothing

    def _probabilities(self, rows: Any, run: Run) -> tuple[Array, Array]:
        key = self._state.revision, self._smoothing()
        scores = self._solved.get(key)
        if scores is None:
            scores = core.codebook_scores(self._state, key[1], run)
            self._solved.clear()
            self._solved[key] = scores
        return core.codebook_probabilities(self._state, scores, rows, run)

    def __getstate__(self) -> dict[str, Any]:
        attributes = super().__getstate__()
        return attributes | {"_solved": {}} if "_solved" in attributes else attributes
