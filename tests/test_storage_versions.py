"""Files written earlier must open, and predict as they did. tests/stored_models.py writes them."""

import copy
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fewlabel
import stored_models
from fewlabel.cli import main
from fewlabel.storage import _migrations, _sklearn, read_about
from fewlabel.storage._file import read_archive, write_archive
from fewlabel.storage._registry import CLASSES
from fewlabel.storage._values import Encoder
from stored_models import FOLDER, MODELS, objects, outcome, unpack
from test_contract import discover

FILES = sorted(FOLDER.glob("v*/*.fewlabel"))
CURRENT = FOLDER / f"v{_migrations.current_version()}"
ADVICE = "A stored class has changed. Add a migration: see 'Changing the format' in CONTRIBUTING.md."

each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
fitted = cache(stored_models.fitted)


def assert_same_outcome(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    assert actual["classes"] == expected["classes"]
    for key in expected.keys() - {"classes"}:
        assert_allclose(actual[key], expected[key], rtol=0, atol=tolerance, err_msg=key)


def encoded(model):
    encoder = Encoder()
    return encoder.encode(model), encoder.arrays


def layout(tree, arrays):
    """The fields of each of fewlabel's classes in the tree, and the forms that their values take."""

    def form(node):
        if isinstance(node, list):
            return list(dict.fromkeys(map(repr, map(form, node)))) if len(node) > 9 else list(map(form, node))
        if not isinstance(node, dict):
            return type(node).__name__
        if node["type"] == "array":
            array = arrays[node["number"]]
            return f"{array.ndim}-d {array.dtype.name if array.dtype.kind == 'f' else array.dtype.kind}"
        if node["type"] == "tuple":
            return list(dict.fromkeys(map(str, map(form, node["items"]))))
        return node["name"] if node["type"] == "object" else node["type"]

    found = defaultdict(lambda: defaultdict(set))
    for node in objects(tree):
        for field, value in node["fields"].items() if node["name"] in CLASSES else []:
            found[node["name"]][field] |= set() if value is None else {str(form(value))}
    return found


def changed_fields(old, new):
    """A part that only one of the two fits had a use for is no change."""
    return sorted(
        f"{name}.{field}"
        for name in old.keys() & new.keys()
        for field in old[name].keys() | new[name].keys()
        if (field in old[name]) != (field in new[name])
        or (old[name][field] and new[name][field] and old[name][field] != new[name][field])
    )


@pytest.mark.kernel
@each_file
def test_a_kept_file_predicts_as_it_did(path):
    about = read_about(path)
    actual = outcome(fewlabel.load(path), unpack(about["rows"]), about["labels"])
    assert_same_outcome(actual, about["expected"], 1e-4)  # CPU levels round differently


@each_file
def test_a_kept_file_has_the_fields_of_a_model_fitted_now(path):
    _, *kept = read_archive(path)
    changed = set(changed_fields(layout(*kept), layout(*encoded(fitted(path.stem)[0]))))
    if path.parent.name == "v1" and path.stem.startswith("AutoClassifier"):
        # Today's fit builds its program of other steps. Each of these fields is declared to take either form.
        changed -= {"Step.operator", "Affine.weights", "Mix.fallback", "Columns.columns"}
        changed -= {"Scaling.bound", "Scaling.centres", "Scaling.units", "AutoClassifier._placement"}
    assert not changed, ADVICE


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_whole(name, tmp_path):
    model, rows, labels = fitted(name)
    first, second = tmp_path / "first", tmp_path / "second"
    fewlabel.save(model, first)
    loaded = fewlabel.load(first)
    fewlabel.save(loaded, second)
    assert repr(loaded) == repr(model)
    expected = outcome(copy.deepcopy(model), rows, labels)
    for twin in (loaded, fewlabel.load(second)):
        assert_same_outcome(outcome(twin, rows, labels), expected, 1e-12 * name.startswith("inner"))
    for attribute in [key for key in vars(model) if key.endswith("_") and not hasattr(model, "steps")]:
        np.testing.assert_equal(getattr(fewlabel.load(first), attribute), getattr(model, attribute))


@pytest.mark.parametrize("name", MODELS)
def test_an_unfitted_model_comes_back_unfitted(name, tmp_path):
    template = MODELS[name][0]
    fewlabel.save(template, tmp_path / "model")
    loaded = fewlabel.load(tmp_path / "model")
    assert repr(loaded) == repr(template) == repr(clone(loaded))
    assert not hasattr(loaded, "classes_")


def test_every_estimator_and_stored_class_has_a_kept_file():
    assert sorted(path.stem for path in CURRENT.iterdir()) == sorted(MODELS)
    assert set(discover()) <= set(CLASSES.values())
    trees = [read_archive(path)[1] for path in CURRENT.parent.glob("v*/*.fewlabel")]
    kept = {node["name"] for tree in trees for node in objects(tree)}
    assert kept >= {*CLASSES, *(f"sklearn {name}" for name in _sklearn.HOMES if name[0].isupper())}
    neighbors = fewlabel.load(CURRENT / "LLGC-approximate.fewlabel")._predictor.steps[0].operator
    assert neighbors.index.cells is not None


def test_a_changed_field_is_noticed():
    model = copy.deepcopy(fitted("LLGC")[0])
    before = layout(*encoded(model))
    proximity = model._predictor.steps[2].operator
    vars(proximity)["radii"] = proximity.radii.astype(np.float32)
    model.added_ = None
    del model.n_iter_
    changed = changed_fields(before, layout(*encoded(model)))
    assert changed == ["LLGC.added_", "LLGC.n_iter_", "Proximity.radii"]


def test_a_migration_brings_an_older_file_up_to_date(tmp_path, monkeypatch):
    header, tree, arrays = read_archive(CURRENT / "LapSVM.fewlabel")
    (kernel,) = [node["fields"] for node in objects(tree) if node["name"] == "KernelExpansion"]
    kernel["half_width"] = kernel.pop("width") / 2
    write_archive(tmp_path / "old", header, tree, arrays)
    with pytest.raises(ValueError, match="wrong fields: half_width, width"):
        fewlabel.load(tmp_path / "old")

    def double(tree, arrays):
        for node in objects(tree):
            if node["name"] == "KernelExpansion":
                node["fields"]["width"] = 2 * node["fields"].pop("half_width")
        return tree

    monkeypatch.setattr(_migrations, "MIGRATIONS", [*_migrations.MIGRATIONS, double])
    fewlabel.save(fewlabel.load(tmp_path / "old"), tmp_path / "new")
    about = header["about"]
    for name in ("old", "new"):
        actual = outcome(fewlabel.load(tmp_path / name), unpack(about["rows"]), about["labels"])
        assert_same_outcome(actual, about["expected"], 1e-4)


def test_a_first_version_encoder_keeps_its_readings():
    """Its percentages kept their digits, and its categories and words told letter cases and forms apart."""
    path = FOLDER / "readings-v1-python.fewlabel"
    about = read_about(path)
    for rows in pd.DataFrame(about["rows"]), pa.table(about["rows"]):
        assert_allclose(fewlabel.load(path).transform(rows).toarray(), about["features"], atol=2e-6)


def test_a_first_version_model_from_the_command_keeps_its_readings_in_python_too(tmp_path):
    """Its percentages were fractions, and a word among its numbers was missing."""
    path, table, output = FOLDER / "readings-v1-command.fewlabel", tmp_path / "in.csv", tmp_path / "out.csv"
    about = read_about(path)
    rows = pd.DataFrame(about["rows"])
    rows.to_csv(table, index=False)
    assert main(["predict", str(path), str(table), "--output", str(output)]) == 0
    assert pd.read_csv(output)["kind_confidence"].tolist() == about["confidence"]
    rows["words"] = pd.to_numeric(rows["words"], errors="coerce")
    assert_allclose(fewlabel.load(path).predict_proba(rows).max(axis=1), about["confidence"], atol=6e-4)
