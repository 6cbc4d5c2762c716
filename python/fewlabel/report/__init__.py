"""One self-contained page on a fitted AutoClassifier."""

from fewlabel.report._page import write_report

__all__ = ["write_report"]
