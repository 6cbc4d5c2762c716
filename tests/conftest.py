import os
import pkgutil
import signal
import sys
from contextlib import suppress
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

import fewlabel

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, which must not depend on earlier tests.
for module in pkgutil.walk_packages(fewlabel.__path__, "fewlabel."):
    if not module.name.startswith(("fewlabel.__main__", "fewlabel._core_")):
        with suppress(ImportError):  # it needs an extra
            import_module(module.name)

# A process started in the background ignores Ctrl-C, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Nothing is downloaded and the user's cache is left alone, whether or not the extra is installed.
os.environ.update(FEWLABEL_ENCODER="none", FEWLABEL_CACHE="none")


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and sys.platform == "win32":
        pytest.skip("needs POSIX names, modes, links or signals")


@pytest.fixture(autouse=True)
def _pretrained_models(request):
    """A test marked `pretrained` gets the default encoders."""
    if request.node.get_closest_marker("pretrained"):
        pytest.importorskip("tokenizers", reason="needs the extra `pretrained`")
        request.getfixturevalue("monkeypatch").delenv("FEWLABEL_ENCODER")
