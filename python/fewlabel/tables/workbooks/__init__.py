"""Spreadsheet files: read in any common format, and written as .xlsx or .xlsm."""

from fewlabel.tables.workbooks._others import other_cells
from fewlabel.tables.workbooks._read import read_workbook
from fewlabel.tables.workbooks.writing import Aids, check_fits, write_workbook

__all__ = ["Aids", "check_fits", "other_cells", "read_workbook", "write_workbook"]
