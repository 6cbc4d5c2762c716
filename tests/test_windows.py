"""What only Windows does: files that cannot be replaced while they are open, drives and code pages."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

from fewlabel._utils import replacing
from fewlabel.cli import main
from fewlabel.columns import Frame, Source, picture_paths
from samples import blobs, keep_labels

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
LABEL = ["label", "in.csv", "--target", "kind", "--output", "out.xlsx"]


@pytest.fixture(autouse=True)
def _a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, truth = blobs((30, 30))
    kinds = pd.Series(keep_labels(truth, 5)).map({0: "橡树", 1: "frêne"})
    pd.DataFrame(X).add_prefix("x").assign(kind=kinds).to_csv("in.csv", index=False)


def as_excel_holds(path):
    """Open to write, and shared only with readers."""
    import _winapi
    import msvcrt

    access, share = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, 1  # FILE_SHARE_READ
    handle = _winapi.CreateFile(path, access, share, 0, _winapi.OPEN_EXISTING, 0, 0)
    return open(msvcrt.open_osfhandle(handle, 0), "rb")


def test_a_workbook_that_excel_holds_is_read_but_not_replaced(capsys):
    assert main(LABEL) == 0
    before = Path("out.xlsx").read_bytes()
    with as_excel_holds("out.xlsx"):
        assert main([*LABEL, "--overwrite"]) == 1
        assert "out.xlsx is open in another program, such as Excel" in capsys.readouterr().err
        assert main(["label", "out.xlsx", "--target", "kind", "--output", "next.xlsx"]) == 0
    assert Path("out.xlsx").read_bytes() == before
    assert sorted(os.listdir()) == ["in.csv", "next.xlsx", "out.xlsx"]


def test_a_file_that_is_held_for_a_moment_is_replaced():
    with replacing(Path("in.csv")) as scratch:
        scratch.write_text("new")
        threading.Timer(0.1, as_excel_holds("in.csv").close).start()
    assert Path("in.csv").read_text() == "new"


def test_a_file_that_was_opened_meanwhile_is_kept():
    before, writing = Path("in.csv").read_bytes(), replacing(Path("in.csv"))
    writing.__enter__().write_text("new")
    with as_excel_holds("in.csv"), pytest.raises(ValueError, match="open in another program"):
        writing.__exit__(None, None, None)
    assert Path("in.csv").read_bytes() == before
    assert os.listdir() == ["in.csv"]


@pytest.mark.parametrize("path", [r"\\server\share\a.png", "//server/share/a.png"])
def test_a_cell_cannot_make_the_command_look_at_a_server(monkeypatch, path):
    looked, realpath = [], os.path.realpath

    def watch(name):
        looked.append(str(name))
        return name if "server" in Path(name).drive else realpath(name)

    frame = Frame.of(pd.DataFrame({"file": [path, "b.png"]}), Source(folders=(Path(),)))
    monkeypatch.setattr(os.path, "realpath", watch)
    assert picture_paths(frame[0], frame).tolist() == ["", ""]
    assert "b.png" in looked
    assert [name for name in looked if "server" in Path(name).drive] == []


def test_a_redirected_summary_and_stream_survive_the_code_page():
    def run(*arguments, **options):
        environment = os.environ | {"PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
        command = [sys.executable, "-m", "fewlabel", *arguments]
        return subprocess.run(command, capture_output=True, check=True, env=environment, **options).stdout

    assert rb"\u6a61\u6811" in run(*LABEL)
    rows = 'x,note,kind\n1,"a\nb",橡树\n'
    echo = run("stream", "--target", "kind", "--model", "m", input=rows.encode())
    assert '\n1,"a\nb",橡树,' in echo.decode()
