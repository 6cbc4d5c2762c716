"""Encoders, class names and folders of pictures on the command line."""

import base64
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewlabel
from fewlabel.cli import main
from fewlabel.encoders import TextEncoder, _checkpoint, _image
from tiny_models import TOPICS, Thesaurus, make_bert, make_dinov2, needs_extra, notes, paint

pytestmark = needs_extra

X, TRUTH = notes(150)
LABEL = "label in.csv --target kind --output out.csv"
PHOTOS = "label photos --target kind --output out.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """In a folder of its own, beside which lie a text model, ../bert, and the default one for pictures."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    make_bert(tmp_path / "bert")
    monkeypatch.setenv("FEWLABEL_ENCODER", "auto")
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    monkeypatch.setattr(_image, "PICTURES", str(make_dinov2(tmp_path / "dinov2")))

    def run(command, fails=False):
        status = main(shlex.split(command))
        printed = "".join(capsys.readouterr())
        assert bool(status) == fails, printed
        return printed

    return run


@pytest.fixture
def meanings(monkeypatch):
    """Every text model is the thesaurus."""
    embed = TextEncoder.embed
    stand_in = TextEncoder(Thesaurus()).fit([])
    monkeypatch.setattr(TextEncoder, "embed", lambda _, *arguments: embed(stand_in, *arguments))


@pytest.fixture
def photos(run):
    """Two labelled pictures of each colour, and 20 loose ones whose names tell their colours."""
    for at, color in enumerate(["red", "blue"] * 12):
        paint(Path("photos", color * (at < 4), f"{color} {at}.png"), color, at)


def table(labels):
    return X.assign(kind=np.where(np.arange(len(X)) < labels, TRUTH, None))


def colors_are_right(output):
    return (output.kind_predicted == output.file.str.extract(r"(\w+) \d+.png")[0]).all()


# ---- Class names


@pytest.mark.usefixtures("meanings")
def test_classes_start_the_loop_without_a_label_column(run):
    X.to_csv("in.csv", index=False)
    options = "--encoder ../bert --report r.html --check 20 --model m --json"
    facts = json.loads(run(f"{LABEL} --classes fruit,tools --classes 'sky: rain, or snow' {options}"))
    output = pd.read_csv("out.csv")
    assert np.mean(output.kind_predicted.replace("sky", "weather") == TRUTH) > 0.9
    assert (facts["labeled"], list(facts["classes"])) == (0, ["fruit", "sky", "tools"])
    assert np.ptp(facts["accuracy_interval"]) > 0.25
    assert list(facts["expected_totals"]) == list(facts["classes"])
    assert "accuracy is a guess" in Path("r.html").read_text("utf-8")
    assert "may be wrong" not in Path("r.html").read_text("utf-8")
    run("predict m in.csv --output new.csv")
    assert (pd.read_csv("new.csv").kind_predicted == output.kind_predicted).all()


@pytest.mark.usefixtures("meanings")
def test_classes_add_to_the_labels_in_their_spelling(run):
    table(12).replace({"tools": None}).to_csv("in.csv", index=False)
    printed = run(f"{LABEL} --classes FRUIT,tools --encoder ../bert --report r.html")
    assert "No row is labelled 'tools'" in printed
    assert np.mean(pd.read_csv("out.csv").kind_predicted == TRUTH) > 0.9


def test_named_classes_settle_the_spelling_of_labels(run):
    table(0).assign(kind=["Fruit", "tools", "wether", "fruit", *[None] * 146]).to_csv("in.csv", index=False)
    facts = json.loads(run(f"{LABEL} --classes fruit,tools,weather --encoder none --json"))
    assert list(facts["classes"]) == ["fruit", "tools", "weather", "wether"]
    assert any("meant as 'weather'" in note for note in facts["notes"])


@pytest.mark.usefixtures("meanings")
def test_labels_of_one_class_are_not_called_clean(run):
    table(9).replace({"tools": "fruit", "weather": "fruit"}).to_csv("in.csv", index=False)
    printed = run(f"{LABEL} --classes fruit,tools,weather --encoder ../bert")
    assert "cannot be checked" in printed
    assert "No given label looks wrong" not in printed


@pytest.mark.parametrize("odd", ["It broke; please refund it", "a | b", "Hello, where is it", '"Hi, you"'])
def test_a_file_of_texts_alone_keeps_its_one_column(run, odd):
    Path("in.csv").write_text("\n".join(["note", *X.note[:9], odd, *X.note[9:], ""]))
    assert "names only one class" in run(f"{LABEL} --classes 'a; b' --encoder none")
    assert pd.read_csv("out.csv", sep=None, engine="python").note[9] == odd.strip('"')


def test_classes_without_an_encoder_only_ask_for_labels(run):
    table(1).to_csv("in.csv", index=False)
    printed = run(f"{LABEL} --classes apples,tools --encoder none --check 5")
    assert "takes free text, an encoder" in printed
    assert "only one class, 'fruit'" in printed
    assert pd.read_csv("out.csv").kind_next.count() == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--classes a,b --method llgc", "--classes needs --method auto"),
        ("--classes 'a,b: both'", "its own --classes"),
        ("--classes a,b --unlabeled b", "marks an unlabelled row"),
        ("--encoder ./gone", "There is no folder"),
    ],
)
def test_bad_options_are_named(run, options, message):
    table(9).to_csv("in.csv", index=False)
    assert message in run(f"{LABEL} {options}", fails=True)


# ---- Pictures


@pytest.mark.usefixtures("photos")
def test_a_folder_of_pictures_is_labelled_and_so_is_its_output(run):
    Path("photos/notes.txt").touch()
    printed = run(f"{PHOTOS} --model m")
    output = pd.read_csv("out.csv")
    assert "Read 24 rows, 4 of them labelled" in printed
    assert "notes.txt" in printed
    assert colors_are_right(output)
    assert all(Path(path).is_file() for path in output.file)
    for command in ("label out.csv --target kind --output again.csv", "predict m out.csv --output again.csv"):
        run(f"{command} --overwrite")
        assert colors_are_right(pd.read_csv("again.csv"))


@pytest.mark.usefixtures("photos")
def test_a_model_labels_another_folder_and_an_output_elsewhere_says_where_its_pictures_are(run):
    run(f"{PHOTOS} --model m")
    run("predict m photos --output new.csv")
    assert colors_are_right(pd.read_csv("new.csv"))
    Path("away").mkdir()
    assert "pass that as --pictures" in run("label out.csv --target kind --output away/out.csv")
    run("label away/out.csv --target kind --output away/again.csv --pictures .")
    assert colors_are_right(pd.read_csv("away/again.csv"))


def test_pictures_with_numbers_for_names_are_looked_at(run):
    names = [paint(Path(f"{at}.jpg"), ["red", "blue"][at % 2], at).name for at in range(20)]
    pd.DataFrame({"file": names, "kind": ["red", "blue"] * 2 + [None] * 16}).to_csv("in.csv", index=False)
    assert "pictures, by" in run(LABEL)
    assert pd.read_csv("out.csv").kind_predicted.tolist() == ["red", "blue"] * 10


def test_a_folder_without_a_readable_picture_is_named(run):
    Path("photos").mkdir()
    Path("photos/a.HEIC").touch()
    assert "no picture: .avif" in run(PHOTOS, fails=True)


@pytest.mark.usefixtures("photos")
def test_a_broken_picture_is_reported_and_marked(run):
    Path("photos/cut.jpg").write_text("no picture")
    assert "'photos/cut.jpg' (damaged, or not a picture)" in run(f"{PHOTOS} --report r.html")
    assert pd.read_csv("out.csv", index_col="file").kind_unreached["photos/cut.jpg"]


@pytest.mark.usefixtures("photos")
@pytest.mark.posix
def test_the_report_shows_thumbnails_and_names_stay_text(run):
    from PIL import Image

    paint(Path("photos/red/<b>.png"), "blue")
    run(f"{PHOTOS} --report r.html")
    page = Path("r.html").read_text("utf-8")
    found = re.findall(r'<img src="data:image/jpeg;base64,([^"]+)"', page)
    assert len(found) > 10
    assert Image.open(io.BytesIO(base64.b64decode(found[0]))).size == (40, 30)
    assert "img-src data:" in page
    assert "<b>.png" not in page


@pytest.mark.usefixtures("photos")
@pytest.mark.posix
def test_no_picture_outside_the_folder_is_opened_unasked(run, monkeypatch):
    from PIL import Image

    outside = paint(Path("../private/red 99.png"), "red")
    Path("photos/link.png").symlink_to(outside.resolve())
    paths = [*Path("photos").glob("*.png"), outside, outside.resolve()]
    kinds = [path.name.split()[0] if at < 12 and " " in path.name else "" for at, path in enumerate(paths)]
    pd.DataFrame({"file": paths, "kind": kinds}).to_csv("in.csv", index=False)
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path, **more: opened.append(path) or real(path, **more))
    assert "3 pictures could not be read" in run(f"{LABEL} --report r.html --model m")
    assert "outside the table's folder" in run("predict m in.csv --output new.csv")
    assert "outside the table's folder" in run("label photos --target kind --output other.csv")
    assert outside.resolve() not in opened
    assert "could not be read" not in run(f"{LABEL} --pictures ../private")
    assert outside.resolve() in opened


@pytest.mark.usefixtures("photos")
def test_an_output_elsewhere_says_how_to_go_on(run):
    Path("results").mkdir()
    assert "add --pictures photos" in run("label photos --target kind --output results/out.xlsx")
    again = "label results/out.xlsx --target kind --output results/out.csv"
    assert "--pictures allows another" in run(again, fails=True)
    run(f"{again} --pictures photos")
    assert colors_are_right(pd.read_csv("results/out.csv"))


@pytest.mark.usefixtures("photos")
def test_pictures_without_an_encoder_are_an_error(run, monkeypatch):
    assert "without an encoder" in run(f"{PHOTOS} --encoder none", fails=True)
    monkeypatch.setattr(_checkpoint, "find_spec", lambda name: None)
    assert "fewlabel[pretrained]" in run(PHOTOS, fails=True)


# ---- Other methods, streams and Dask folders


@pytest.mark.usefixtures("meanings")
@pytest.mark.parametrize("options", ["", "--method codebook", f"--classes {','.join(TOPICS)}"])
def test_a_folder_of_parquet_files_uses_the_encoder(run, monkeypatch, options):
    monkeypatch.setattr("fewlabel.workflows.folder._fit.MOST_NODES", 100)
    Path("in").mkdir()
    rows = table(0 if "--classes" in options else 18)
    for start in (0, 75):
        rows[start : start + 75].to_parquet(f"in/{start}.parquet", index=False)
    assert "words and" in run(f"label in --target kind --output out --encoder ../bert {options}")
    accuracy = np.mean(pd.read_parquet("out").kind_predicted == TRUTH)
    if "--classes" in options:
        assert accuracy > 0.9
    else:
        run(f"label in --target kind --output words --encoder none {options}")
        assert accuracy > np.mean(pd.read_parquet("words").kind_predicted == TRUTH) + 0.1


@pytest.mark.usefixtures("photos")
def test_another_method_reads_pictures(run):
    run(f"{PHOTOS} --method poisson")
    assert colors_are_right(pd.read_csv("out.csv"))


def test_a_stream_keeps_its_encoder_when_it_is_resumed(run):
    table(150).to_csv("in.csv", index=False)
    stream = "stream in.csv --target kind --model m"
    assert "words and" in run(f"{stream} --encoder ../bert")
    assert "words and" in run(stream)
    assert "another --encoder" in run(f"{stream} --encoder none", fails=True)
    assert fewlabel.load("m")[0].transform(X).shape[1] > 32 + 30
    shutil.rmtree("../bert")
    assert "There is no folder" in run(stream, fails=True)


@pytest.mark.usefixtures("photos")
def test_a_stream_learns_from_pictures_and_skips_a_missing_one(run):
    paths = sorted(Path("photos").glob("*.png"), key=lambda path: int(path.stem.split()[1]))
    rows = pd.DataFrame(
        {"file": [*paths, "gone.png"], "kind": [*(path.name.split()[0] for path in paths), ""]}
    )
    rows.to_csv("in.csv", index=False)
    printed = run("stream in.csv --target kind --model m --encoder auto")
    assert "'gone.png' gives no picture (no such file)" in printed
    assert len(re.findall(r"png,(red,red|blue,blue)", printed)) >= 16
