import csv

import cv2
import numpy as np
import pytest
from drawn_markers import TABLE, orange_plate, placard

from hmdnet import CargoReader, HmdnetError
from hmdnet.cargo.markings import Markings, markings
from hmdnet.cargo.ocr import Line
from hmdnet.runtime.pictures import crop

NUMBER = Line("1203", 0.99, 0.2, 0.4, 0.8, 0.6)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    table = tmp_path_factory.mktemp("cargo") / "table.csv"
    table.write_text(TABLE)
    return CargoReader(table)


@pytest.mark.parametrize(
    ("lines", "width", "expected"),
    [
        ([], 100, None),
        ([NUMBER], 100, Markings("1203", None, None)),
        ([NUMBER, Line("52", 0.99, 0.4, 0.7, 0.6, 0.9)], 100, Markings("1203", None, "5")),
        ([NUMBER, Line("8", 0.99, 0.8, 0.8, 0.9, 0.9)], 100, Markings("1203", None, None)),
        ([NUMBER], 24, None),
        ([NUMBER._replace(confidence=0.9)], 100, None),
        ([NUMBER._replace(text="12033")], 100, None),
        ([NUMBER._replace(left=0.55, right=1)], 100, None),
        ([NUMBER._replace(top=0.8, bottom=1)], 100, None),
        ([NUMBER, NUMBER._replace(text="1202", top=0.6, bottom=0.8)], 100, None),
    ],
)
def test_only_one_sure_legible_number_across_the_middle_counts(lines, width, expected):
    assert markings(lines, width) == expected


def test_a_placard_gives_every_name_of_its_number_once(reader):
    cargo = reader(placard("1202"))
    assert (cargo.names, cargo.classes) == (["Diesel fuel", "Gas oil"], ["3"])
    assert str(cargo) == "UN 1202, Diesel fuel (or 1 more), class 3"


def test_an_orange_plate_gives_both_numbers(reader):
    cargo = reader(orange_plate())
    assert (cargo.hazard_number, cargo.un_number, cargo.classes) == ("225", "1073", ["2.2"])


def test_what_contradicts_the_table_is_unread_and_without_one_is_a_bare_number(reader):
    bare = CargoReader()
    for marker, number in [(placard("1203", "8"), "1203"), (orange_plate("33"), "1073"), (placard("9876"), "9876")]:
        assert reader(marker) is None
        assert (bare(marker).un_number, bare(marker).names) == (number, [])


def test_views_vote_and_a_narrow_lead_is_not_enough(reader):
    assert reader([placard("1202"), *[placard("1203")] * 4]).un_number == "1203"
    assert reader([placard("1202"), *[placard("1203")] * 2]) is None


@pytest.mark.parametrize("shape", [(0, 0, 3), (1, 1, 3), (3, 900, 3), (50, 50)])
def test_a_crop_without_a_marker_is_unread(reader, shape):
    assert reader(np.zeros(shape, np.uint8)) is None


def test_real_markers_are_read_and_when_small_are_never_misread(shared):
    data = shared / "data"
    reader = CargoReader(data / "cargo/un-numbers.csv")
    for name, box in {"282": (1416, 1861, 1585, 2031), "283": (1585, 1830, 1747, 2100)}.items():
        cargo = reader(crop(cv2.imread(str(data / f"cargo/tanker-{name}.jpg")), box))
        assert (cargo.hazard_number, cargo.un_number) == ("225", "1073")

    with (data / "cargo/placard-numbers.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["un_number"]][:10]
    for row in rows:
        pixels = crop(cv2.imread(str(data / row["image"])), [int(row[edge]) for edge in ("x1", "y1", "x2", "y2")])
        assert reader(pixels).un_number == row["un_number"]
        zoom = 40 / max(pixels.shape)
        small = reader(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
        assert small is None or small.un_number == row["un_number"]


@pytest.mark.parametrize("given", ["truck.jpg", None, [None]])
def test_anything_but_arrays_is_refused(reader, given):
    with pytest.raises(HmdnetError, match="expected a BGR array"):
        reader(given)


def test_a_missing_table_is_named():
    with pytest.raises(HmdnetError, match=r"missing\.csv: no such file"):
        CargoReader("missing.csv")
