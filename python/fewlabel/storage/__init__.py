"""Model files: versioned, written atomically, and free of code. docs/model-format.md describes them."""

from fewlabel.storage._file import load, read_about, save

__all__ = ["load", "read_about", "save"]
