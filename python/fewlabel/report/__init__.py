"""Self-contained pages: on a fitted AutoClassifier, and on a random check."""

from fewlabel.report._findings import by_reading
from fewlabel.report._page import is_report, write_check_report, write_report

__all__ = ["by_reading", "is_report", "write_check_report", "write_report"]
