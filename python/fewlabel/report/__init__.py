"""One self-contained page on a fitted AutoClassifier."""

from fewlabel.report._findings import by_reading
from fewlabel.report._page import is_report, write_report

__all__ = ["by_reading", "is_report", "write_report"]
