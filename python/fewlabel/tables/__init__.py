"""From a user's file to a data frame and labels, and back.

`read_table` holds a file's cells, `Records` picks the rows with data, `read_features` and `read_target` type
them, and `write_table` writes the cells again beside the results.
"""

from fewlabel.tables._features import TypedColumns, read_features, read_features_as
from fewlabel.tables._formats import check_fits, format_of, read_table, write_table
from fewlabel.tables._records import Records
from fewlabel.tables._results import RESULTS, name_results
from fewlabel.tables._shares import read_shares
from fewlabel.tables._table import Reading, Table
from fewlabel.tables._target import Target, read_target, read_target_among

__all__ = [
    "RESULTS",
    "Reading",
    "Records",
    "Table",
    "Target",
    "TypedColumns",
    "check_fits",
    "format_of",
    "name_results",
    "read_features",
    "read_features_as",
    "read_shares",
    "read_table",
    "read_target",
    "read_target_among",
    "write_table",
]
