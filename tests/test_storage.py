"""Saving and loading: values, scikit-learn's models, refusals and damaged files."""

import datetime
import json
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import fewlabel
import samples
import stored_models
from fewlabel.storage import read_about
from fewlabel.storage._file import read_archive, write_archive
from stored_models import objects

X, TRUTH = samples.blobs((30, 30, 30), columns=4, gap=2.5)
Y = samples.keep_labels(TRUTH, 10)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model"


def again(model, path):
    fewlabel.save(model, path)
    return fewlabel.load(path)


def value_again(value, path):
    return again(fewlabel.LLGC(class_prior=value), path).class_prior


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.dates()
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=12,
)


@given(values)
def test_plain_values_come_back_with_their_types(path, value):
    assert repr(value_again(value, path)) == repr(value)


@given(
    arrays.arrays(
        arrays.scalar_dtypes().filter(lambda d: d.kind != "c") | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.booleans(),
)
def test_arrays_come_back_bit_for_bit_in_native_byte_order(path, array, transposed):
    array = array.T if transposed else array
    native = array.astype(array.dtype.newbyteorder("="))
    loaded = value_again(array, path)
    assert (loaded.dtype, loaded.shape, loaded.tobytes()) == (native.dtype, native.shape, native.tobytes())
    assert loaded.flags.fnc == array.flags.fnc


@pytest.mark.parametrize(
    "value",
    [
        *(
            np.float32(0.1),
            np.int8(-3),
            np.bool_(True),
            np.str_(""),
            np.str_("é"),
            np.datetime64("2020-01-02"),
        ),
        *(np.float64("nan"), np.dtype("f4"), np.float32, slice("a", None), frozenset({1, 2}), pd.NA),
        *(
            pd.Timestamp("2020-01-02 03:04"),
            datetime.time(3),
            datetime.datetime(2020, 1, 2, 3, 4, 5, 6),
            pd.Interval(0.5, 2.0, "left"),
            Decimal("1.50"),
            pd.Index(["a", "b"]),
            pd.Series({"a": 0.2, "b": 0.8}),
        ),
        *(np.array([["a", None], [1, (2, 3)]], dtype=object), np.arange(12)[::3], {"type": "array"}),
    ],
    ids=repr,
)
def test_other_values_come_back(path, value):
    assert repr(value_again(value, path)) == repr(value)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_random_generator_goes_on_where_it_was(path, make):
    generator = make(3)
    generator.standard_normal(3)
    assert_array_equal(value_again(generator, path).standard_normal(4), generator.standard_normal(4))


def test_a_shared_array_is_stored_once_and_equal_models_give_equal_bytes(path):
    big = np.zeros(100_000)
    first, second = value_again([big, big], path)
    assert first is second
    content = path.read_bytes()
    assert len(content) < 1.01 * big.nbytes
    fewlabel.save(fewlabel.load(path), path)
    assert path.read_bytes() == content
    assert len(value_again([np.ones(1)] * 100, path)) == 100


@pytest.mark.parametrize("name", ["AutoClassifier", "BatchCodebook", "LLGC", "LapSVM", "MeanMap"])
def test_a_small_model_of_very_wide_sparse_rows_is_stored(path, name):
    rows, truth = stored_models.counts()
    wide = sp.csr_array((rows.data, rows.indices * 1000, rows.indptr), shape=(rows.shape[0], 10**5))
    model = getattr(fewlabel, name)().fit(wide, samples.keep_labels(truth, 8))
    assert_array_equal(again(model, path).predict_proba(wide), model.predict_proba(wide))


def test_a_memory_mapped_table_is_stored_as_its_values(path, tmp_path):
    np.save(tmp_path / "X.npy", X)
    model = fewlabel.LLGC().fit(np.load(tmp_path / "X.npy", mmap_mode="r"), Y)
    assert_array_equal(again(model, path).predict_proba(X + 0.1), model.predict_proba(X + 0.1))


@pytest.mark.parametrize("make", [lambda: fewlabel.OnlineCodebook(20), fewlabel.OnlineLVQ])
def test_a_stream_cut_by_saving_gives_the_same_bits(path, make):
    frame = pd.DataFrame(X, columns=list("abcd"))
    whole, cut = (make().partial_fit([], classes=[0, 1, 2, 7]) for _ in range(2))
    whole.partial_fit(frame, Y)
    for start in range(0, len(X), 13):
        cut = again(cut, path).partial_fit(frame[start : start + 13], Y[start : start + 13])
    assert_array_equal(again(cut, path).predict_proba(frame), whole.predict_proba(frame))
    with pytest.raises(ValueError, match="when the stream began"):
        again(cut.set_params(metric="cosine"), path).partial_fit(frame, Y)


INNER = [
    *(SVC(kernel=kernel) for kernel in ("linear", "poly", "rbf", "sigmoid")),
    *([SVC(probability=True)] if "probability" in SVC().get_params() else []),
    RandomForestClassifier(4),
    GradientBoostingClassifier(n_estimators=3),
    HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=4),
    MLPClassifier((4, 3), "tanh", solver="lbfgs", tol=0.1, random_state=0),
    CalibratedClassifierCV(LinearSVC(), cv=2),
    CalibratedClassifierCV(GaussianNB(), method="isotonic", cv=2),
    KNeighborsClassifier(3, metric="cosine"),
    LogisticRegression(),
]


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")  # of SVC, which scikit-learn is retiring
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("template", INNER, ids=repr)
def test_an_inner_model_predicts_as_scikit_learn_does(path, template, classes):
    rows, truth = samples.blobs((25,) * classes, columns=4, gap=2)
    if isinstance(template, RandomForestClassifier | HistGradientBoostingClassifier):
        rows[::5, 0] = np.nan
    elif isinstance(template, SVC | GradientBoostingClassifier) and classes == 4:
        rows = sp.csr_matrix(rows * (rows > 0))
    model = clone(template).fit(rows[::2], np.array(list("pqrs"))[truth[::2]])
    loaded = again(model, path)
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    for method in ("predict_proba", "decision_function"):
        assert hasattr(loaded, method) == hasattr(model, method)
        if hasattr(model, method):
            assert_allclose(getattr(loaded, method)(rows), getattr(model, method)(rows), atol=1e-9)
    assert repr(clone(loaded)) == repr(template)


def test_a_loaded_wrapper_can_be_fitted_again(path):
    model = fewlabel.SelfTraining(RandomForestClassifier(3), max_iter=1).fit(X, Y)
    loaded = again(model, path)
    with pytest.raises(ValueError, match="clone"):
        loaded.estimator_.fit(X, TRUTH)
    assert_array_equal(loaded.fit(X, Y).label_distributions_, model.label_distributions_)


def test_column_transformers_and_encoders_give_the_same_features(path):
    table = stored_models.frame()[0].assign(count=lambda frame: np.arange(len(frame)) % 3, empty=np.nan)
    table.loc[::5, "kind"] = None
    parts = [
        (
            "span",
            make_pipeline(SimpleImputer(strategy="constant", fill_value=7), StandardScaler()),
            slice("a", "b"),
        ),
        (
            "mode",
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first")),
            ["kind"],
        ),
        ("flags", OneHotEncoder(handle_unknown="ignore"), ["kind", "count"]),
        ("empty", SimpleImputer(keep_empty_features=True), table.columns.isin(["empty", "b"])),
        ("words", TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, stop_words=["w1"]), "note"),
        ("none", StandardScaler(), []),
    ]
    model = ColumnTransformer(parts, transformer_weights={"span": 2}).fit(table)
    new = table.assign(count=9)[table.columns[::-1]]
    assert_allclose(again(model, path).transform(new).toarray(), model.transform(new).toarray())
    with pytest.raises(ValueError, match=r"lacks the columns \['note'\]"):
        again(model, path).transform(table.drop(columns="note"))


def test_set_output_is_kept(path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), fewlabel.LLGC()).fit(frame, Y)
    assert_array_equal(again(model, path).predict_proba(frame), model.predict_proba(frame))


class Mine(LogisticRegression):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fewlabel.SelfTraining(Mine()), r"SelfTraining\.estimator cannot be saved.*Mine"),
        (
            fewlabel.CoEM(make_pipeline(FunctionTransformer(lambda x: x), GaussianNB())),
            r"func cannot.*lambda",
        ),
        (type("LLGC", (fewlabel.LLGC,), {})(), "cannot hold LLGC"),
        (fewlabel.SelfTraining(CountVectorizer(input="filename")), "reads files"),
        (fewlabel.LLGC(class_prior=np.ones(2, complex)), "no values of type"),
        (SVC(decision_function_shape="ovo").fit(X, TRUTH), "would predict otherwise"),
        (
            GradientBoostingClassifier(n_estimators=2, init=GaussianNB()).fit(X, TRUTH),
            "would predict otherwise",
        ),
        (OneHotEncoder(min_frequency=2).fit(TRUTH[:, None]), "min_frequency"),
        (fewlabel.LLGC(class_prior=np.ones((0, 10**6))), "out of proportion"),
        ("model.fewlabel", "an estimator and then a path"),
    ],
)
def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(tmp_path, model, message):
    (tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match=message):
        fewlabel.save(model, tmp_path / "model")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_about_is_kept_as_given_or_refused(path):
    about = {"target": "spécies", "columns": {"a": [1, 2.5, None, True]}}
    fewlabel.save(fewlabel.LLGC(), path, about=about)
    for unfit in ({1: "a"}, {"a": np.nan}, {"a": np.ones(2)}, {"a": (1,)}, [1]):
        with pytest.raises(ValueError, match="about must be"):
            fewlabel.save(fewlabel.LLGC(), path, about=unfit)
    assert read_about(path) == about
    fewlabel.save(fewlabel.LLGC(), str(path))
    assert read_about(str(path)) == {}


def test_foreign_files_are_named_as_such(path):
    np.savez(path.with_suffix(".npz"), a=X)
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(fewlabel.LLGC()), path.with_suffix(".npz").read_bytes()):
        path.write_bytes(content)
        for read in (fewlabel.load, read_about):
            with pytest.raises(ValueError, match="is not a fewlabel model"):
                read(path)
    with pytest.raises(FileNotFoundError):
        fewlabel.load(path.with_name("absent"))


def test_a_cut_file_is_refused_and_no_changed_byte_changes_the_model(path):
    model = fewlabel.GaussianEM().fit(X, Y)
    fewlabel.save(model, path)
    content = path.read_bytes()
    for size in [*range(50, len(content), 97), len(content) - 1]:
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="damaged: it is cut short"):
            fewlabel.load(path)
    for at in range(0, len(content), 23):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            loaded = fewlabel.load(path)
        except ValueError:
            continue
        fewlabel.save(loaded, path)
        assert path.read_bytes() == content


def test_a_newer_file_asks_for_an_upgrade(path):
    write_archive(path, {"format": "fewlabel model", "version": 99}, "anything", [])
    with pytest.raises(ValueError, match=r"newer fewlabel, in format 99.*Upgrade"):
        fewlabel.load(path)


def edited(name, path, change):
    """A kept file whose objects' fields, by class, have been changed. Its checksums are right."""
    header, tree, parts = read_archive(next(stored_models.FOLDER.glob(f"v*/{name}.fewlabel")))
    change({node["name"]: node["fields"] for node in objects(tree)}, parts)
    write_archive(path, header, tree, parts)
    return path


def put(owner, field, node):
    return lambda fields, _: fields[owner].update({field: node})


def fill(find, value):
    return lambda fields, parts: parts[find(fields)["number"]].fill(value)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("LLGC", put("LLGC", "tol", {"type": "object", "name": "os.system", "fields": {}}), "cannot hold"),
        ("LLGC", put("LLGC", "tol", {"type": "constant", "name": "eval"}), "cannot hold"),
        ("LLGC", put("LLGC", "predict", {"type": "constant", "name": "sqrt"}), "predict is not a field"),
        ("LLGC", put("LLGC", "__class__", None), "not a field"),
        ("LLGC", put("LLGC", "tol", [{"type": "array", "number": 0}] * 99), "too often"),
        ("LLGC", put("Proximity", "radii", 3), "radii of a Proximity cannot be"),
        (
            "LapSVM-smoothed",
            lambda fields, _: fields["NeighborMean"].update(values=fields["LapSVM"]["intercept_"]),
            "do not fit",
        ),
        ("LapSVM-sparse", fill(lambda fields: fields["Points"]["matrix"]["items"][1], 10**6), "must be <"),
        ("LapSVM-sparse", put("Space", "width", 3), "do not fit together"),
        ("inner-trees", fill(lambda fields: fields["Tree"]["left"], 1), "cycle"),
        ("pipeline", put("sklearn Pipeline", "memory", "cache"), "with memory"),
        ("inner-tfidf", put("sklearn TfidfVectorizer", "input", "filename"), "reads files"),
        ("inner-forests", put("sklearn RandomForestClassifier", "estimators_", []), "another form"),
    ],
)
def test_a_crafted_file_is_refused(path, name, change, message):
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        fewlabel.load(edited(name, path, change))


@pytest.mark.parametrize(("name", "owner"), [("LLGC", "NeighborMean"), ("LaplaceLearning", "WeightedMean")])
def test_a_crafted_file_with_too_few_values_for_its_nodes_does_not_predict(path, name, owner):
    def shorten(fields, parts):
        parts.append(np.ones((2, 3)))
        fields[owner]["values"] = {"type": "array", "number": len(parts) - 1}

    model = fewlabel.load(edited(name, path, shorten))
    with pytest.raises(ValueError, match="more nodes than values"):
        model.predict(stored_models.unpack(read_about(path)["rows"]))


@pytest.mark.parametrize(("key", "value"), [("C", 4.0), ("alpha", 0.25)])
def test_a_regression_keeps_its_penalty_under_either_of_its_names(path, key, value):
    model = fewlabel.load(edited("CoTraining", path, put("sklearn LogisticRegression", key, value)))
    parameters = [step[-1].get_params() for step in model.estimators_]
    assert 0.25 in [each["alpha"] if "alpha" in each else 1 / each["C"] for each in parameters]


def test_a_parameter_that_scikit_learn_has_retired_does_not_stop_a_load(path):
    with pytest.warns(UserWarning, match="LogisticRegression no longer takes bygone"):
        model = fewlabel.load(edited("CoTraining", path, put("sklearn LogisticRegression", "bygone", 1)))
    about = read_about(path)
    assert model.predict(stored_models.unpack(about["rows"])).tolist() == about["expected"]["classes"]


@pytest.mark.parametrize(
    ("dtype", "shape", "content", "compression", "message"),
    [
        ("<f8", [10**6], bytes(8), zipfile.ZIP_STORED, "not of the size"),
        ("<f8", [0, 10**12], b"", zipfile.ZIP_STORED, "has the shape"),
        ("|O", [1], bytes(8), zipfile.ZIP_STORED, "no values of type"),
        ("<U1", [1], b"\xff" * 4, zipfile.ZIP_STORED, "not text"),
        ("<f8", [1000], bytes(8000), zipfile.ZIP_DEFLATED, "compressed"),
    ],
    ids=["size", "sides", "pointers", "text", "compressed"],
)
def test_an_array_cannot_claim_more_than_the_file_holds(path, dtype, shape, content, compression, message):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fewlabel.json", json.dumps({"format": "fewlabel model", "version": 1, "about": {}}))
        layout = {"dtype": dtype, "shape": shape, "order": "C"}
        archive.writestr("model.json", json.dumps({"model": None, "arrays": [layout]}))
        archive.writestr("arrays/0", content, compression)
    with pytest.raises(ValueError, match=message):
        fewlabel.load(path)


@pytest.mark.parametrize(
    ("values", "dtype", "item_bytes"),
    [
        ([-1, 127], "i8", 1),
        ([-1, 128], "i8", 2),
        ([2**31, 0], "i8", 8),
        ([0.5, -0.0, np.nan, np.inf], "f4", 2),
        ([0.1], "f4", 4),
        ([1e5], "f8", 4),
        ([0.1], "f8", 8),
    ],
)
def test_a_long_array_is_stored_as_narrow_as_keeps_its_bits(values, dtype, item_bytes, tmp_path):
    model, path = fewlabel.LLGC(), tmp_path / "model"
    model.kept_ = np.r_[np.zeros(60_000 - len(values)), values].astype(dtype).reshape(3, -1).T
    fewlabel.save(model, path)
    assert path.stat().st_size // 60_000 == item_bytes
    assert (found := fewlabel.load(path).kept_).dtype == dtype
    assert found.tobytes() == model.kept_.tobytes()
