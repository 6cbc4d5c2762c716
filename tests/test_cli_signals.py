"""How the command ends on a signal or a failed standard output, and the lazy imports that allow it."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from fewlabel import cli
from fewlabel.cli import main
from samples import blobs, keep_labels

THIRD = signal.SIGBREAK if sys.platform == "win32" else signal.SIGHUP
STOPS = {
    signal.SIGINT: "Interrupted.",
    signal.SIGTERM: "Stopped by SIGTERM.",
    THIRD: f"Stopped by {THIRD.name}.",
}


@pytest.fixture(autouse=True)
def _usual_handlers():
    """Under nohup, the tests would inherit an ignored SIGHUP."""
    before = signal.signal(THIRD, signal.SIG_DFL)
    yield
    signal.signal(THIRD, before)


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True, check=False, **options
    )


@pytest.mark.parametrize("number", STOPS)
def test_a_signal_during_the_imports(number):
    script = f"""
import runpy, signal, sys
sys.argv[1:] = ["demo"]
sys.addaudithook(lambda event, of: event == "import" and of[0] == "numpy" and signal.raise_signal({number}))
runpy.run_module("fewlabel", run_name="__main__")
"""
    done = python("-c", script)
    assert (done.returncode, done.stderr) == (128 + number, f"fewlabel: {STOPS[number]}\n")


@pytest.mark.parametrize(("table", "output"), [("in/a.parquet", "out.csv"), ("in", "out")])
@pytest.mark.parametrize("number", STOPS)
def test_a_signal_while_writing_leaves_nothing(tmp_path, monkeypatch, capsys, number, table, output):
    monkeypatch.chdir(tmp_path)
    X, truth = blobs((30, 30))
    Path("in").mkdir()
    pd.DataFrame(X).add_prefix("x").assign(kind=keep_labels(truth, 5)).to_parquet("in/a.parquet")
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(number))
    before = list(map(signal.getsignal, STOPS))
    assert (
        main(["label", table, "--target", "kind", "--output", output, "--method", "codebook"]) == 128 + number
    )
    assert capsys.readouterr().err == f"fewlabel: {STOPS[number]}\n"
    assert os.listdir() == ["in"]
    assert list(map(signal.getsignal, STOPS)) == before


def test_a_signal_is_neither_lost_nor_let_into_the_cleaning_up(monkeypatch):
    steps = []

    def run(_):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        try:
            for _ in range(3000):
                threading.Event().wait(0.01)
            steps.append("carried on")
        finally:
            signal.raise_signal(signal.SIGINT)
            steps.append("cleaned")
            raise ImportError

    monkeypatch.setattr(cli, "_run", run)
    assert (main([]), steps) == (143, ["cleaned"])


def test_an_ignored_signal_stays_ignored_and_any_thread_can_run_a_command(monkeypatch):
    monkeypatch.setattr(cli, "_run", lambda _: signal.raise_signal(THIRD))
    signal.signal(THIRD, signal.SIG_IGN)
    assert main([]) == 0
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(main, []).result() == 0


@pytest.mark.parametrize("full", [False, True])
def test_a_closed_or_full_standard_output(full):
    if full and not Path("/dev/full").exists():
        pytest.skip("this system has no device that is always full")
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, open("/dev/full" if full else os.devnull, "w") as disk:
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        done = python("-m", "fewlabel", "--version", stdout=disk if full else pipe, env=buffered)
    cause = ": No space left on device" if full else " was closed"
    assert (done.returncode, done.stderr) == (1, f"fewlabel: Standard output{cause}.\n")


def test_the_package_loads_its_parts_on_first_use():
    script = """
import pickle, sys, fewlabel, fewlabel.cli
assert "numpy" not in sys.modules
assert {*fewlabel.__all__, "__version__"} <= set(dir(fewlabel))
assert fewlabel.graph is sys.modules["fewlabel.graph"] and fewlabel.labels is sys.modules["fewlabel.labels"]
assert not any(hasattr(fewlabel, name) for name in ("nothing", "no.thing", "__main__"))
from fewlabel import *
assert type(pickle.loads(pickle.dumps(LLGC()))) is fewlabel.LLGC
"""
    assert python("-c", script).stderr == ""
