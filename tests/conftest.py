import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A process started in the background ignores Ctrl-C, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Nothing is downloaded and the user's cache is left alone, whether or not the extra is installed.
os.environ.update(FEWLABEL_ENCODER="none", FEWLABEL_CACHE="none")


@pytest.fixture(autouse=True)
def _pretrained_models(request):
    """A test marked `pretrained` gets the default encoders."""
    if request.node.get_closest_marker("pretrained"):
        pytest.importorskip("tokenizers", reason="needs the extra `pretrained`")
        request.getfixturevalue("monkeypatch").delenv("FEWLABEL_ENCODER")
