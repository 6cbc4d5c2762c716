"""One self-contained page on a fitted AutoClassifier."""

from fewlabel.report._page import is_report, write_report

__all__ = ["is_report", "write_report"]
