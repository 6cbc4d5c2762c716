"""A random check of predictions, whose figures hold however wrong the model is."""

from fewlabel.verification._check import Check, draw_check
from fewlabel.verification._expected import expected_totals, moments
from fewlabel.verification._record import read_record, write_record
from fewlabel.verification._result import CheckResult

__all__ = ["Check", "CheckResult", "draw_check", "expected_totals", "moments", "read_record", "write_record"]
