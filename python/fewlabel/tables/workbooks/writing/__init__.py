"""Writing a workbook by changing only what must change in its archive."""

from fewlabel.tables.workbooks.writing._aids import Aids
from fewlabel.tables.workbooks.writing._write import check_fits, write_workbook

__all__ = ["Aids", "check_fits", "write_workbook"]
