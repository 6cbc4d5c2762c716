"""Fitting and predicting on Dask arrays and data frames, partition by partition."""

try:
    import dask.array
    import dask.dataframe

    # Dask would import it during the first round, and its defaults would be undone with that round's setting.
    import dask.distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'fewlabel.distributed needs Dask. Install fewlabel with its "dask" extra, or run: '
        'pip install "dask[array,dataframe,distributed]"'
    ) from error

from fewlabel.distributed._codebook import fit_codebook
from fewlabel.distributed._fit import fit
from fewlabel.distributed._labels import read_labeled
from fewlabel.distributed._partitions import Extent, Partitions, finite_features
from fewlabel.distributed._predict import for_workers, predict, predict_proba
from fewlabel.distributed._tasks import each, gather, total

__all__ = [
    "Extent",
    "Partitions",
    "each",
    "finite_features",
    "fit",
    "fit_codebook",
    "for_workers",
    "gather",
    "predict",
    "predict_proba",
    "read_labeled",
    "total",
]
