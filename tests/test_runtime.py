import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fewlabel
from fewlabel._utils._core import available_levels, core
from fewlabel._utils._runtime import Run, count_threads
from samples import blobs, keep_labels


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=900)


def endless_search(run):
    """Hours of work, unless it is stopped."""
    points = np.ones((1, 500), np.float32), np.zeros(3_000_000, np.int32)
    core.search_exact(points, (points[0], points[1][:100_000]), 1, run)


@pytest.mark.parametrize("level", [level for level in available_levels() if level != fewlabel.CPU_LEVEL])
def test_kernels_at_the_other_cpu_levels(level):
    assert (
        python("-c", "import fewlabel; print(fewlabel.CPU_LEVEL)", FEWLABEL_CPU=level).stdout.strip() == level
    )
    result = python("-m", "pytest", "-qm", "kernel", str(Path(__file__).parent), FEWLABEL_CPU=level)
    assert result.returncode == 0, result.stdout


def test_the_processor_is_read_as_numpy_reads_it():
    has = np._core._multiarray_umath.__cpu_features__
    avx2 = has["AVX2"] and has["FMA3"]
    avx512 = sys.platform != "darwin" and all(has[f"AVX512{part}"] for part in ("F", "DQ", "BW", "VL"))
    runnable = import_module("fewlabel._cpu").runnable.split()
    assert runnable == ["baseline", *["avx2"] * avx2, *["avx512"] * avx512]


def test_an_unusable_cpu_level_is_refused():
    assert (
        "FEWLABEL_CPU=sse9 cannot be used"
        in python("-c", "from fewlabel import LLGC", FEWLABEL_CPU="sse9").stderr
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_the_core(threads):
    # The timer's thread can only send the signal if the core has released the GIL.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        endless_search(Run(threads))


def test_progress_is_reported_on_the_calling_thread_and_its_errors_come_through():
    reports = []

    def record(stage, fraction):
        reports.append((stage, 0 <= fraction < 1, threading.get_ident()))
        if len(reports) == 3:
            raise LookupError

    with pytest.raises(LookupError):
        endless_search(Run(3, record))
    assert reports == [("Finding neighbours", True, threading.get_ident())] * 3


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_draws_a_bar(capsys, verbose):
    X, truth = blobs()
    fewlabel.LLGC(verbose=verbose).fit(X, keep_labels(truth, 3))
    assert ("100%" in capsys.readouterr().err) == verbose


@pytest.mark.posix
def test_a_forked_child_can_use_threads_again():
    script = """if True:
        import os, sys, numpy, fewlabel
        X = numpy.random.default_rng(0).random((3000, 8))
        before = fewlabel.graph.knn(X, 5, n_jobs=3)[0]
        if os.fork() == 0:
            os._exit(7 if (fewlabel.graph.knn(X, 5, n_jobs=3)[0] == before).all() else 1)
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python("-c", script).returncode == 7


def test_one_model_serves_several_python_threads():
    X, truth = blobs([1000] * 3, gap=2)
    model = fewlabel.LLGC().fit(X, keep_labels(truth, 5))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict_proba, np.split(X + 0.1, 12)))
    assert_array_equal(np.vstack(parts), model.predict_proba(X + 0.1))


def test_n_jobs_counts_as_in_joblib():
    cores = count_threads(None)
    assert [count_threads(n_jobs) for n_jobs in (-1, -2, -10_000, 5)] == [cores, max(cores - 1, 1), 1, 5]
