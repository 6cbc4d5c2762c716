"""Label Parquet files that need not fit in memory, here or on a cluster. This package needs Dask."""

from fewlabel.workflows.folder._label import label_folder

__all__ = ["label_folder"]
