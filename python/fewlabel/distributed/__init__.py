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

from fewlabel.distributed._fit import fit
from fewlabel.distributed._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
