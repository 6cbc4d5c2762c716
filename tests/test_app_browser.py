"""The whole job in Chromium, by keyboard: on text, on a mixed table and on pictures."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from app_driver import CHROMIUM, Person, chromium, has_ended, running_app
from samples import blobs
from tiny_models import make_dinov2, needs_extra, notes, paint

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Starts the command, and gives its process and a person at its page. The page must raise no error."""
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def visit(arguments, truth, **options):
        with running_app(*arguments.split(), "--target", "kind") as (process, address):
            yield process, (person := Person(browser, address, truth, **options))
            assert not person.faults
            person.page.close()

    with chromium() as browser:
        yield visit


def name_classes(person, text):
    person.page.wait_for_selector("textarea:focus")
    person.page.keyboard.type(text)
    person.page.keyboard.press("Tab")
    person.press("Enter")


def accept_grid(person):
    person.page.wait_for_selector("button.main:enabled")
    person.press("Enter")


def draw_check(person, size):
    person.wait_for_model()
    person.open("verify")
    person.page.fill("input", str(size))
    person.press("Enter")


def export(person):
    person.open("export")
    person.page.press("button.main", "Enter")
    person.see("Written")
    return person.page.locator("code").all_inner_texts()


def kill(process, person):
    children = psutil.Process(process.pid).children()
    process.kill()
    person.see("fewlabel does not answer")
    assert all(map(has_ended, children))


@pytest.mark.pretrained
def test_texts_from_no_label_to_a_verified_workbook(visit):
    table, truth = notes(120)
    table.to_excel("notes.xlsx", index=False)
    before = Path("notes.xlsx").read_bytes()
    with visit("notes.xlsx", truth) as (process, person):
        name_classes(person, "fruit\ntools: for building\nweather")
        person.page.wait_for_selector(".choice[aria-selected=true]")  # the names alone predict
        rows = person.answer(15)
        person.press("ArrowRight")
        person.press("ArrowLeft")
        person.press("Control+z")
        assert person.row == rows[-1]
        person.answer()
        kill(process, person)

    with visit("notes.xlsx", truth) as (process, person):
        person.see("15 of 120 labelled")
        person.wait_for_model()
        person.open("many")
        word = table.note.where(truth == "fruit").drop(rows).str.split().str[0].mode()[0]
        person.page.fill("[type=search]", word.upper())
        person.press("Enter")
        person.page.keyboard.press("Space")  # unticks the first
        hits = [int(each.get_attribute("data-row")) for each in person.page.locator(".item").all()]
        assert set(hits) == set(np.flatnonzero(table.note.str.contains(word))) - set(rows)
        accept_grid(person)
        person.open("label")
        assert person.row == hits[0]
        draw_check(person, 20)
        assert "%" not in person.text()
        checked = person.answer(20)
        person.see("Measured accuracy")
        assert len(export(person)) == 4

    output = pd.read_excel("notes-labelled.xlsx", engine="openpyxl")
    assert set(np.flatnonzero(output.kind.notna())) == {*rows, *hits[1:], *checked}
    assert (output.kind.dropna() == truth[output.kind.notna()]).all()
    assert np.mean(output.kind_predicted == truth) > 0.85
    assert Path("notes.xlsx").read_bytes() == before


def test_a_mixed_table_is_reviewed_and_its_text_stays_text(visit):
    points, codes = blobs((60, 60, 60), columns=3, gap=7)
    truth = np.array(["ash", "elm", MARKUP], object)[codes]
    given = np.where(np.arange(180) < 60, truth, None)
    given[:6] = np.array(["elm", MARKUP, "ash"], object)[codes[:6]]
    table = pd.DataFrame(points.round(2), columns=["a", "b", MARKUP])
    table.assign(site=np.resize([MARKUP, "south"], 180), planted="2020-03-01", kind=given).to_csv(
        "t.csv", index=False
    )

    narrow = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with visit("t.csv", truth, **narrow) as (process, person):
        person.see("estimated accuracy")
        person.open("review")
        assert person.page.locator(".case .item").count() == 3
        corrected, kept = person.answer(2), person.row
        assert len({*corrected, kept} & set(range(6))) == 3
        person.press("ArrowRight")
        person.wait_for_model()
        with person.moving_on():
            person.page.click("#undo")
        person.see("Undone: Settled a row")
        assert person.row == kept
        person.press("ArrowRight")
        assert person.page.locator(f".card[data-row='{kept}']").count() == 0
        draw_check(person, 12)
        person.answer(5)
        kill(process, person)

    with visit("t.csv", truth, **narrow) as (process, person):
        person.open("verify")
        person.see("6 of 12 in the check")
        person.answer(7)
        person.see("Measured accuracy")
        person.wait_for_model()
        for view in "label", "many", "review", "progress", "verify", "classes", "export":
            person.open(view)
            assert person.page.evaluate("document.documentElement.scrollWidth") <= 360
            assert not person.page.locator("body img, body script").count()
            assert (MARKUP in person.text()) == (view != "export")

        person.open("classes")
        person.page.press("summary:has-text('elm')", "Enter")
        person.page.get_by_label("Name", exact=True).fill("wych elm")
        person.press("Enter")
        person.page.press("summary:has-text('ash')", "Enter")
        person.page.select_option("select", "wych elm")
        with person.moving_on():
            person.page.press("button:text-is('Merge')", "Enter")
        output = pd.read_csv(export(person)[0])
    assert set(output.kind_predicted) == {"wych elm", MARKUP}
    assert ((output.kind[corrected] == MARKUP) == (truth[corrected] == MARKUP)).all()


def test_typing_finds_one_of_a_hundred_classes_and_a_second_tab_spoils_nothing(visit):
    pd.DataFrame(blobs()[0]).add_prefix("x").to_csv("t.csv", index=False)
    with visit(f"t.csv --classes Éclair,{','.join(f'cake_{at}' for at in range(99))}", None) as (_, person):
        other = Person(person.page.context.browser, person.page.url, None)
        for each in person, other:
            each.wait_for_model()
            each.page.reload()
        assert other.row == person.row
        person.page.keyboard.type("ecl")
        person.press("Enter")
        person.see("Labelled a row as Éclair")
        other.press("1")
        other.see("nothing was saved")
        other.page.keyboard.type("cake 7")
        other.page.keyboard.press("ArrowDown")
        other.press("Enter")
        person.see("Labelled a row as cake_17")
        person.see("2 of 300 labelled")


@pytest.mark.parametrize(("classes", "keys", "label"), [("0,1,unsure", "1", "1"), ("0,1,10", "10\n", "10")])
def test_a_digit_never_stands_for_another_number(visit, classes, keys, label):
    pd.DataFrame(blobs()[0]).add_prefix("x").to_csv("t.csv", index=False)
    with visit(f"t.csv --classes {classes}", None) as (_, person):
        person.page.wait_for_selector(".card")
        person.page.keyboard.type(keys)
        person.page.wait_for_selector(f"#saved bdi:text-is('Labelled a row as {label}')")


@needs_extra
def test_pictures_get_classes_on_the_way(visit):
    truth = np.resize(["red", "blue"], 30)
    for at, color in enumerate(truth):
        paint(Path("photos", f"{at:02}.png"), color, at)
    command = f"photos --encoder {make_dinov2(Path('model').absolute())}"
    with visit(command, truth) as (process, person):
        with person.moving_on():
            person.page.press("button:has-text('on the way')", "Enter")
        person.page.wait_for_selector(".card img").evaluate("image => image.decode()")
        person.wait_for_model()
        rows = person.answer(8)
        kill(process, person)

    paint(Path("photos", f"{rows[0]:02}.png"), truth[rows[0]], seed=99)  # another picture, by the same name
    with visit(command, truth) as (process, person):
        person.see("Answers for 1 row")
        person.see("7 of 30 labelled")
        draw_check(person, 6)
        person.answer(6)
        person.see("100%")
        person.open("many")
        person.page.wait_for_selector(".gallery img").evaluate("image => image.decode()")
        accept_grid(person)
        output = pd.read_csv(export(person)[0])
    assert output.kind.count() > 13
    assert (output.kind_predicted == truth).all()
    assert all(Path(path).is_file() for path in output.file)
