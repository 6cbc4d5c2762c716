"""`fewlabel app` as a process: who may talk to it, and how it ends."""

import json
import signal
import socket
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from app_driver import has_ended, running_app
from fewlabel.cli import main

ROWS = "size,colour,kind\n" + "".join(f"{at},{'rb'[at % 2]},{'xy'[at % 2] * (at < 6)}\n" for at in range(30))


def ask(address, path="", body=None, **headers):
    """`path` follows the token, unless it starts with a slash."""
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc, timeout=120)
    path = path if path.startswith("/") else parts.path + path
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        response.content = response.read()
    connection.close()
    return response


def status_once(address, holds):
    while not holds(status := json.loads(ask(address, "api/status", "").content)["status"]):
        time.sleep(0.05)
    return status


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    (table := tmp_path_factory.mktemp("app") / "rows.csv").write_text(ROWS)
    with running_app(table, "--target", "kind") as (process, address):
        yield process, address, table


def test_only_the_token_from_the_page_itself_opens_anything(app):
    process, address, table = app
    own, label = urlsplit(address), json.dumps({"rows": [9], "label": "x"})
    listening = [
        each.laddr.ip for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    page = ask(address)
    assert page.status == ask(address, "main.js", Origin=f"http://{own.netloc}").status == 200
    assert "default-src 'none'; script-src 'self';" in page.headers["Content-Security-Policy"]

    for path in "/", "/main.js", "/api/status", own.path[:-2] + "/", "/%C3%A9/":
        assert ask(address, path).status == 403
    for headers in (
        {"Host": f"example.com:{own.port}"},
        {"Host": f"127.0.0.1:{own.port}@example.com"},
        {"Origin": "http://example.com"},
        {"Origin": f"http://127.0.0.1:{own.port + 1}"},
        {"Origin": "null"},
    ):
        assert ask(address, "api/label", label, **headers).status == 403
    for path in (
        table.name,
        "../_routes.py",
        "%2e%2e/_routes.py",
        f"picture/large/0/{table}",
        "picture/large/0/0",
    ):
        assert ask(address, path).status == 404
    assert ask(address, "api/label").status == 405

    for body in "{", "[]", '{"rows": 9, "label": "x"}', '{"rows": [true], "label": "x"}', '{"row": [9]}':
        assert ask(address, "api/label", body).status == 400
    assert status_once(address, bool)["labeled"] == 6

    assert main(["app", str(table), "--target", "kind", "--no-browser"]) == 1
    assert ask(address, "api/label", label).status == 200
    assert ask(address, "api/label", label).status == 400  # as from a second tab


@pytest.mark.posix
def test_the_browser_gets_an_address_that_works_once_and_ctrl_c_ends_everything(tmp_path, monkeypatch):
    (table := tmp_path / "rows.csv").write_text(ROWS)
    (script := tmp_path / "browser.py").write_text("import sys; open(sys.argv[1], 'w').write(sys.argv[2])")
    monkeypatch.setenv("BROWSER", f"{sys.executable} {script} {tmp_path / 'opened'} %s")
    with running_app(table, "--target", "kind", browser=True) as (process, address):
        status_once(address, lambda status: status["estimate"] and (tmp_path / "opened").exists())
        ticket = (tmp_path / "opened").read_text()
        assert ask(ticket).headers["Location"] == urlsplit(address).path != urlsplit(ticket).path
        assert ask(ticket).status == 403
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].splitlines()[1:] == ["fewlabel: Interrupted."]
    assert all(map(has_ended, children))


def test_answers_go_on_after_the_models_process_has_ended(tmp_path):
    (table := tmp_path / "rows.csv").write_text(ROWS)
    with running_app(table, "--target", "kind") as (process, address):
        for child in psutil.Process(process.pid).children():
            child.kill()
        assert ask(address, "api/label", json.dumps({"rows": [9], "label": "x"})).status == 200
        assert "Your answers are saved" in status_once(address, lambda status: status["error"])["error"]
        assert json.loads(ask(address, "api/next_row", "").content)["result"]["card"]


def test_what_cannot_be_opened_is_named_and_leaves_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(ROWS)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in (
            (f"rows.csv --target kind --port {taken.getsockname()[1]}", "cannot be used"),
            ("gone.csv --target kind", "gone.csv"),
            ("rows.csv --target knid", "kind"),
            ("rows.csv --target kind --jobs 0", "--jobs"),
            (". --target kind", "not one of pictures"),
        ):
            assert main(["app", *arguments.split(), "--no-browser"]) == 1
            assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]
