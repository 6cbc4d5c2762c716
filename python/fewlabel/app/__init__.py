"""The labelling page: a local server over a project of `workflows`, and the page's own files."""

from fewlabel.app._server import serve

__all__ = ["serve"]
