"""The transformers' forward passes. Importing this package needs the extra `pretrained`.

What they compute is part of every saved model and of the cache, so it never changes.
"""

import os

# Read once, when onnxruntime starts. Its official builds would otherwise report their use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from fewlabel.encoders.networks._bert import Bert
from fewlabel.encoders.networks._dinov2 import Dinov2

__all__ = ["Bert", "Dinov2"]
