"""A table that a person labels, answer by answer, while a model learns in the background."""

from fewlabel.workflows.project._project import Project
from fewlabel.workflows.project._views import Views

__all__ = ["Project", "Views"]
