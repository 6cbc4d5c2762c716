"""The kinds of column. Each file here holds one, and needs no mention anywhere else."""

from importlib import import_module
from pkgutil import iter_modules

from fewlabel.columns.kinds._base import KINDS, SET_ASIDE, Column, Unused, one_hot
from fewlabel.columns.kinds._category import Category
from fewlabel.columns.kinds._embedded import Picture, Sentence, is_free_text, names_pictures, picture_paths
from fewlabel.columns.kinds._number import Number, shown_mark

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = [
    "KINDS",
    "SET_ASIDE",
    "Category",
    "Column",
    "Number",
    "Picture",
    "Sentence",
    "Unused",
    "is_free_text",
    "names_pictures",
    "one_hot",
    "picture_paths",
    "shown_mark",
]
