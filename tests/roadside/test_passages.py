import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from looks import GREY, look

from hmdnet import HmdnetError
from hmdnet.roadside.passages import Passages
from hmdnet.roadside.region import Region


def vehicles(markers_in, frames=150, rate=25):
    """The number of markers in each passage. The source does not end, so each must be decided in time."""
    passages = Passages(min_frames=3)
    return [len(each.tracks) for n in range(frames) for each in passages.see(look(n, markers_in(n), rate))]


def approaching(n, offsets, lane=-150, start=0, frames=60):
    if not 0 <= n - start < frames:
        return []
    zoom = 1 / (3 - 2.7 * (n - start) / frames)
    return [(640 + (lane + right) * zoom, 100 + (300 + down) * zoom, 40 * zoom) for right, down in offsets]


SCENES = {
    "an empty road": (lambda n: [], []),
    "a flicker": (lambda n: [(300, 300)] * (n in (5, 6)), []),
    "flickers all over": (lambda n: [(100 + n * 370 % 1100, 100 + n * 230 % 500)], []),
    "a faint marker": (lambda n: [(20 * n, 300, 30, 0.4)], []),
    "a marker that fades for long": (lambda n: [(12 * n, 300, 30, 0.3 if 10 < n < 70 else 0.9)], [1]),
    "a marker behind a post": (lambda n: [(15 * n, 300)] * (not 20 < n < 38), [1]),
    "a marker that leaps twice its size": (lambda n: [(60 * n, 300)], [1]),
    "three markers coming nearer": (lambda n: approaching(n, [(0, 0), (90, 10), (20, -220)]), [3]),
    "a tanker's side": (lambda n: [(20 * n, 300), (20 * n - 500, 310)], [2]),
    "two trucks abreast": (lambda n: approaching(n, [(0, 0)], -170) + approaching(n, [(0, 0)], 170), [1, 1]),
    "two roof lights that drift apart": (
        lambda n: approaching(n, [(0, -290), (0, 0)], -150) + approaching(n, [(0, -290)], 150),
        [2, 1],
    ),
    "two trucks in a row": (lambda n: approaching(n, [(0, 0)]) + approaching(n, [(0, 0)], start=40), [1, 1]),
    "overtaking": (lambda n: [(14 * n, 300), (28 * n - 600, 400)], [1, 1]),
    "oncoming": (lambda n: [(20 * n, 300), (1280 - 20 * n, 340)], [1, 1]),
    "one right after another": (lambda n: [(40 * n, 300), (40 * n - 1400, 300)], [1, 1]),
    "a truck that passes a parked one": (lambda n: [(20 * n, 300)] + [(640, 360)] * (n < 100), [1, 1]),
}


@pytest.mark.parametrize(("markers_in", "expected"), SCENES.values(), ids=SCENES)
def test_each_vehicle_makes_one_passage(markers_in, expected):
    assert vehicles(markers_in) == expected


@given(st.integers(0, 2**32), st.integers(5, 70), st.integers(1, 3))
def test_jitter_and_missed_detections_do_not_split_a_vehicle(seed, speed, count):
    random = np.random.default_rng(seed)

    def markers_in(n):
        places = [(speed * n - 45 * index, 300 + 20 * index, 30) for index in range(count)]
        return [tuple(random.normal(place, 1.5)) for place in places if random.random() > 0.15]

    assert len(vehicles(markers_in, frames=1400 // speed + 40)) == 1


def test_a_row_of_markers_that_each_step_into_the_others_place_is_one_vehicle():
    assert len(vehicles(lambda n: [(32 * (n - index), 300) for index in range(4)])) == 1


def test_a_time_lapse_still_has_passages():
    assert vehicles(lambda n: [(100 + 60 * n, 300)] * (n < 5), frames=12, rate=0.5) == [1]


def test_a_vehicle_that_stops_is_reported_within_seconds_and_only_once():
    def markers_in(n):
        x = min(10 * n, 600) + 10 * max(0, n - 1000)
        return [(x, 300)] + [(x - 60, 300)] * (n > 900)

    assert (vehicles(markers_in, frames=270), vehicles(markers_in, frames=1200)) == ([1], [1])


def test_a_sign_that_keeps_flickering_makes_one_passage_and_hides_no_vehicle_that_starts_there():
    def markers_in(n):
        return [(500, 300)] * (n % 100 < 5 and n < 400) + [(500 + 20 * (n - 450), 300)] * (n >= 450)

    assert (vehicles(markers_in, frames=440), vehicles(markers_in, frames=600)) == ([1], [1, 1])


def test_the_snapshot_is_the_largest_view_that_the_edge_does_not_cut():
    passages = Passages(min_frames=3)
    for n in range(30):
        assert passages.see(look(n, [(1000 + 10 * n, 300, 30 + n)])) == []
    (passage,) = passages.flush()
    assert passage.look.shot.number == 25


def test_photos_in_a_burst_are_one_passage_unless_they_show_another_vehicle_or_come_later():
    passages, blue = Passages(min_frames=1, in_photos=True), GREY + np.uint8([120, 0, 0])
    photos = [(0, GREY, 300), (5, GREY, 500), (10, blue, 500), (60, blue, 500)]
    found = [each for n, pixels, x in photos for each in passages.see(look(n, [(x, 300), (x, 600)], pixels=pixels))]
    assert passages.first_open_frame == 60
    found += passages.flush()
    assert [[list(track.spots) for track in each.tracks] for each in found] == [[[0, 5]] * 2, [[10]] * 2, [[60]] * 2]


def test_nothing_is_kept_of_vehicles_that_have_gone_even_beside_one_that_stays():
    passages, made = Passages(min_frames=3, keeps_views=True), 0
    for n in range(5000):
        made += len(passages.see(look(n, [(40 * (n % 100), 300), (600, 650)])))
        assert len(passages._tracks) < 8
    assert made == 51
    assert max(len(track.spots) for track in passages._tracks) <= 600


@pytest.mark.parametrize(
    ("corners", "kept"), [([(1, 1), (0.5, 0)], [900, 1100]), ([(0, 0), (1, 0), (0.5, 1)], [300, 900])]
)
def test_a_region_keeps_the_markers_whose_middles_it_holds(corners, kept):
    found = Region(corners)(look(0, [(300, 300), (900, 300), (1100, 600)])).found
    assert (found.xyxy[:, 0] + 15).tolist() == kept
    assert len(Region(corners)(look(0)).found) == 0


@pytest.mark.parametrize("corners", [[(0.5, 0), (0.5, 1)], [(0.4, 0), (0.6, 0), (0, 1), (1, 1)]])
def test_a_flat_or_twisted_region_is_refused(corners):
    with pytest.raises(HmdnetError, match="in order round it"):
        Region(corners)
