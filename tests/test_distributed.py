"""Fits on a real cluster of two processes, beside the same fits on one machine."""

import itertools
import pickle
from functools import cache

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
from dask.distributed import Client, LocalCluster, get_task_stream, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits

import stored_models
from fewlabel import LLGC, AutoClassifier, GaussianEM, MarkovLapSVM, NaiveBayesEM, ProportionClassifier
from fewlabel.cli import main
from fewlabel.distributed import _tasks, fit, predict, predict_proba
from fewlabel.prototypes import BatchCodebook
from fewlabel.storage import load, read_about
from samples import accuracy, blobs, keep_labels

X, TRUTH = load_digits(return_X_y=True)
Y = keep_labels(TRUTH, 10)
ROWS = ((500, 0, 397, 900), 64)
BAGS = np.random.default_rng(0).integers(60, size=len(X))  # each is in every partition
COUNTS = pd.crosstab(BAGS, TRUTH)


@pytest.fixture(scope="module", autouse=True)
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        local_directory=tmp_path_factory.mktemp("workers"),
    )
    with cluster, Client(cluster) as connected:
        yield connected


def targets_for(model):
    if isinstance(model, ProportionClassifier):
        return {"bags": BAGS, "proportions": COUNTS}
    return {}


def fit_on_cluster(model):
    rows = da.from_array(X, ROWS)
    if isinstance(model, NaiveBayesEM):
        rows = rows.map_blocks(sp.csr_array)
    return fit(model, rows, da.from_array(Y, 700), **targets_for(model))


MODELS = {
    "naive Bayes": NaiveBayesEM(2, unlabeled_weight=0.1, tol=0.5),
    "Gaussian": GaussianEM(tol=0.5),
    "proportions": ProportionClassifier(n_components=60, max_iter=4),
    "Markov": MarkovLapSVM(200, max_labeled=60),
    "codebook": BatchCodebook(),
}


@cache
def undisturbed(name):
    return fit_on_cluster(MODELS[name])


@pytest.mark.parametrize("name", MODELS)
def test_equals_the_fit_on_one_machine(name):
    # These two work in single precision.
    model, tolerance = MODELS[name], {"proportions": 1e-4, "codebook": 1e-6}.get(name, 1e-9)
    expected = clone(model).fit(X, Y, **targets_for(model))
    found = undisturbed(name)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), rtol=0, atol=tolerance)
    assert accuracy(found.predict(X), TRUTH, Y) > 0.8
    assert set(vars(expected)) - set(vars(found)) == {"transduction_", "label_distributions_"}


def test_the_main_job_is_near_llgc():
    labels = predict(undisturbed("codebook"), da.from_array(X, ROWS)).compute()
    assert accuracy(labels, TRUTH, Y) > accuracy(LLGC().fit(X, Y).transduction_, TRUTH, Y) - 0.02


def test_a_model_fitted_on_a_sample_of_a_raw_frame_predicts_on_the_workers():
    numbers, truth = blobs(columns=3)
    frame = pd.DataFrame(numbers, np.arange(300) * 3, ["height", "girth", "age"])
    frame["leaf"] = np.where(np.arange(300) % 9 == 1, None, np.array(["long", "round", "lobed"])[truth])
    frame["planted"] = pd.Timestamp("2001-02-03") + pd.to_timedelta(400 * numbers[:, 0], "D").round("D")
    frame["soil"] = pd.Categorical(["clay", "sand", "clay", "peat"] * 75)  # the sample has only clay
    frame.loc[::21, "girth"] = np.nan
    y = np.array(["ash", "elm", "oak", None])[keep_labels(truth[::2], 5)]
    model, lazy = AutoClassifier().fit(frame[::2], y), dd.from_pandas(frame, npartitions=3)
    assert_array_equal(predict(model, lazy).compute(), model.predict(frame))
    expected = pd.DataFrame(model.predict_proba(frame), frame.index, model.classes_)
    pd.testing.assert_frame_equal(predict_proba(model, lazy).compute(), expected, atol=1e-5)


def test_every_kind_of_model_predicts_on_the_workers():
    for name in stored_models.MODELS.keys() - {"AutoClassifier-names", "pipeline-pictures"}:  # not in v1
        path = stored_models.FOLDER / "v1" / f"{name}.fewlabel"
        model, rows = load(path), stored_models.unpack(read_about(path)["rows"])
        if isinstance(rows, list | pd.DataFrame):
            lazy = dd.from_pandas(pd.Series(rows) if isinstance(rows, list) else rows, npartitions=2)
        else:
            lazy = da.from_array(rows, (5, -1), asarray=False)
        assert_array_equal(predict(model, lazy).compute(), model.predict(rows), err_msg=name)
        assert_allclose(
            predict_proba(model, lazy).compute(), model.predict_proba(rows), 0, 1e-5, err_msg=name
        )


@pytest.mark.parametrize("method", ["auto", "codebook"])
def test_the_command_labels_a_folder_as_it_does_without_a_cluster(client, tmp_path, monkeypatch, method):
    monkeypatch.setattr("fewlabel.workflows.folder._fit.MOST_NODES", 400)
    frame = (
        pd.DataFrame(X[:600, 16:48])
        .add_prefix("p")
        .assign(digit=pd.array(np.where(Y < 0, None, Y)[:600], "Int8"))
    )
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path / "table")
    command = ["label", str(tmp_path / "table"), "--target", "digit", "--method", method, "--output"]
    assert main([*command, str(tmp_path / "here")]) == 0
    with get_task_stream(client) as stream:
        assert main([*command, str(tmp_path / "there"), "--scheduler", client.scheduler.address]) == 0
    assert sum(str(task["key"]).startswith("copy") for task in stream.data) == 3
    labelled = pd.read_parquet(tmp_path / "there")
    pd.testing.assert_frame_equal(labelled, pd.read_parquet(tmp_path / "here"))
    assert np.mean(labelled["digit_predicted"] == TRUTH[:600]) > 0.7


def test_only_samples_of_the_rows_reach_this_process(monkeypatch):
    received, submit = [], _tasks._submit

    def measure(how, values):
        results = submit(how, values)
        received.append(len(pickle.dumps(results)))
        return results

    def draw(seed):
        return blobs([20_000] * 3, columns=32, seed=seed)

    monkeypatch.setattr(_tasks, "_submit", measure)
    parts = [dask.delayed(draw, nout=2)(seed) for seed in range(2)]
    rows = da.concatenate([da.from_delayed(part[0], (60_000, 32), float) for part in parts])
    y = keep_labels(np.concatenate([draw(seed)[1] for seed in range(2)]), 5)
    for model in BatchCodebook(200), GaussianEM():
        received.clear()
        assert fit(model, rows, y).score(*draw(2)) > 0.99
        assert 0 < sum(received) < rows.nbytes / 10


def test_a_partition_is_used_by_the_task_that_reads_it(client, tmp_path):
    frame = pd.DataFrame(X[:600]).add_prefix("p").assign(digit=Y[:600])
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    with get_task_stream(client) as stream:
        fit(BatchCodebook(50), table.drop(columns="digit"), table["digit"])
    # Dask can move only what a task returns. The first sample is all of so small a table.
    assert sum(task["nbytes"] >= X[:200].nbytes for task in stream.data if "job" not in task["key"]) == 3


@pytest.mark.parametrize(("name", "fatal_round"), [("codebook", 6), ("naive Bayes", 8), ("proportions", 14)])
def test_killing_a_worker_changes_no_bit(client, monkeypatch, tmp_path, name, fatal_round):
    expected = undisturbed(name).predict_proba(X)
    rounds, submit, grave = itertools.count(), _tasks._submit, tmp_path / "died"

    def die_once(result):
        """The worker that finishes the round is killed, with all that it holds."""
        if not grave.exists():
            grave.write_text(get_worker().address)
            psutil.Process().kill()
        return result

    def kill_during(how, values):
        if next(rounds) == fatal_round:
            values = [*values[:-1], dask.delayed(die_once)(values[-1])]
        return submit(how, values)

    client.wait_for_workers(2)
    monkeypatch.setattr(_tasks, "_submit", kill_during)
    assert_array_equal(fit_on_cluster(MODELS[name]).predict_proba(X), expected)
    assert grave.read_text() not in client.nthreads()
