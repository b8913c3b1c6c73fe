from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hmdnet.training.augment import augment
from hmdnet.training.augmentation import Augmentation
from hmdnet.training.batches import Boxes
from hmdnet.training.sources import Sources

GREY = 114 / 255


def sources_of(pixels, xyxy=(), picture_ids=(), ignored=(), fitted_wh=None):
    ids = np.array(picture_ids, int)
    boxes = Boxes(np.reshape(xyxy, (-1, 4)).astype(float), ids, ids, np.isin(ids, ignored))
    return Sources(pixels, np.tile(fitted_wh or (pixels.shape[2], pixels.shape[1]), (len(pixels), 1)), boxes)


def white_boxes(count=8):
    """Black pictures with one white box each, whose class is the picture's number. The sixth is one to ignore."""
    pixels = torch.zeros(count, 96, 128, 3, dtype=torch.uint8)
    xyxy = [[20 + 6 * index, 12 + 4 * index, 50 + 7 * index, 40 + 4 * index] for index in range(count)]
    for picture, (left, top, right, bottom) in zip(pixels, xyxy, strict=True):
        picture[top:bottom, left:right] = 255
    return sources_of(pixels, xyxy, range(count), ignored=[5])


def augmented(sources, seed=0, **settings):
    return augment(sources, Augmentation(**settings), np.random.default_rng(seed))


def test_with_everything_off_nothing_changes():
    sources = white_boxes()
    sources.pixels.random_(256)
    same = augmented(sources)
    torch.testing.assert_close(same.pictures, sources.pixels.permute(0, 3, 1, 2) / 255, atol=1e-3, rtol=0)
    assert same.xyxy[:8].numpy() == pytest.approx(sources.boxes.xyxy)
    assert same.visible.nonzero().flatten().tolist() == [0, 1, 2, 3, 4, 6, 7]
    assert same.ignored.nonzero().flatten().tolist() == [5]


@given(
    st.integers(0, 10**6),
    st.builds(
        dict,
        mosaic=st.booleans(),
        mirror=st.booleans(),
        scale=st.floats(1, 2),
        aspect=st.floats(1, 1.5),
        hue=st.sampled_from([0, 0.3]),
        window=st.sampled_from([None, 64]),
        shrink=st.floats(1, 4),
    ),
)
def test_boxes_stay_on_their_objects(seed, settings):
    moved = augmented(white_boxes(), seed, **settings)
    unexplained, shown = moved.pictures[:, 0] > 0.6, moved.visible | moved.ignored
    assert moved.visible.any()
    assert not (moved.visible & moved.ignored).any()
    for (left, top, right, bottom), index in zip(
        moved.xyxy[shown].round().long().tolist(), moved.picture_ids[shown], strict=True
    ):
        assert (moved.pictures[index, 0, top + 1 : max(bottom - 1, 0), left + 1 : max(right - 1, 0)] > 0.6).all()
        unexplained[index, max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = False
    # Only scraps at a cut go without a box.
    assert unexplained.sum() < 0.15 * (moved.pictures[:, 0] > 0.6).sum()
    assert (
        settings["mosaic"]
        or settings["window"]
        or settings["scale"] > 1
        or settings["aspect"] > 1
        or not unexplained.any()
    )


def test_a_mosaic_shows_several_pictures():
    batches = [augmented(white_boxes(), seed, mosaic=True, scale=2) for seed in range(20)]
    from_another = torch.cat([(moved.class_ids != moved.picture_ids)[moved.visible] for moved in batches])
    assert 0.3 < from_another.float().mean() < 0.8


@given(st.integers(0, 10**6))
def test_a_view_shows_grey_beyond_its_picture_and_nothing_of_another(seed):
    pixels = torch.zeros(4, 96, 128, 3, dtype=torch.uint8)
    pixels[1::2] = 255
    pictures = augmented(sources_of(pixels), seed, scale=4, angle=30).pictures
    assert pictures[::2].max() <= GREY + 1e-3
    assert pictures[1::2].min() >= GREY - 1e-3


def test_a_window_keeps_the_scale_and_stays_off_the_padding():
    sources = white_boxes()
    sources.pixels[:, :, 104:] = 114
    batches = [augmented(replace(sources, fitted_wh=np.tile([104, 96], (8, 1))), seed, window=64) for seed in range(9)]
    widths = torch.cat([(batch.xyxy[:, 2] - batch.xyxy[:, 0] - batch.class_ids)[batch.visible] for batch in batches])
    assert {batch.pictures.shape for batch in batches} == {(8, 3, 64, 64)}
    assert widths.median() == pytest.approx(30)
    assert max(((batch.pictures - GREY).abs() < 1e-3).float().mean() for batch in batches) < 0.01


def test_shrinking_averages_pixels_and_ignores_what_becomes_a_speck():
    stripes = torch.zeros(16, 512, 512, 3, dtype=torch.uint8)
    stripes[:, ::2] = 200
    moved = augmented(sources_of(stripes, [[250, 250, 270, 270]] * 16, range(16)), window=64, shrink=8)
    sides, whole = moved.xyxy[:, 2] - moved.xyxy[:, 0], ((moved.xyxy > 0) & (moved.xyxy < 64)).all(1)
    small = whole & (sides < 7.9)
    assert small.sum() > 2
    assert moved.ignored[small].all()
    assert moved.visible[whole & (sides > 8.1)].all()
    assert (moved.pictures[moved.picture_ids[small]] * 255 - 100).abs().max() < 1


@pytest.mark.parametrize(("diamonds", "filled"), [(0, 1), (1, 0.5)])
def test_pasted_markers_are_small_and_boxed_and_hide_no_other(diamonds, filled):
    pixels = torch.zeros(16, 256, 256, 3, dtype=torch.uint8)
    pixels[0, :80, :80, 0] = 255
    pixels[1:, ..., 1] = 255
    moved = augmented(sources_of(pixels, [[0, 0, 80, 80]], [0]), paste=3, diamonds=diamonds)
    pasted = moved.visible & (moved.picture_ids > 0)
    assert 20 < pasted.sum() < 70
    assert moved.pictures[0, 0, :80, :80].mean() > 0.7
    shares = []
    for xyxy, index in zip(moved.xyxy[pasted], moved.picture_ids[pasted], strict=True):
        left, top, right, bottom = xyxy.round().long().tolist()
        assert max(right - left, bottom - top) <= 49
        shares.append(float(moved.pictures[index, 0, top:bottom, left:right].mean()))
    assert np.median(shares) == pytest.approx(filled, abs=0.08)


@pytest.mark.parametrize("settings", [{"hue": 0.2}, {"saturation": 2}, {"exposure": 2}])
def test_colours_change_and_grey_stays_grey(settings):
    sources = white_boxes()
    sources.pixels[:, :48] = 100
    sources.pixels[:, 48:] = torch.tensor([50, 80, 130])
    pictures = augmented(sources, **settings).pictures
    assert pictures[:, :, 10, 10].std(dim=1).max() < 1e-5
    assert pictures[:, :, 80, 10].std(dim=0).max() > 0.02


@pytest.mark.parametrize(
    ("weather", "changed"),
    [
        ("night", lambda pictures: pictures.amax((1, 2, 3)) < 0.95),
        ("fog", lambda pictures: pictures.amin((1, 2, 3)) > 0.1),
        ("blur", lambda pictures: ((pictures > 0.002) & (pictures < 0.998)).flatten(1).any(1)),
    ],
)
def test_weather_changes_its_share_of_the_pictures_and_moves_no_box(weather, changed):
    batches = [augmented(white_boxes(), seed, **{weather: 0.25}) for seed in range(25)]
    assert torch.cat([changed(batch.pictures) for batch in batches]).float().mean() == pytest.approx(0.25, abs=0.08)
    assert all(batch.xyxy.equal(augmented(white_boxes()).xyxy) for batch in batches)


@given(st.integers(0, 10**6), st.floats(1, 45), st.sampled_from([0, 32]))
def test_a_turned_box_fits_an_oval_object(seed, angle, shape):
    rows, columns = torch.meshgrid(torch.arange(96) + 0.5, torch.arange(128) + 0.5, indexing="ij")
    oval = ((columns - 66) / 20) ** 2 + ((rows - 46) / 10) ** 2 <= 1
    pixels = (oval * 255).byte()[None, ..., None].expand(1, 96, 128, 3)
    moved = augmented(sources_of(pixels, [46, 36, 86, 56], [0]), seed, mirror=True, angle=angle, shape=shape)
    lit = (moved.pictures[0, 0] > 0.5).nonzero().flip(1)
    torch.testing.assert_close(moved.xyxy[0], torch.cat([lit.amin(0), lit.amax(0) + 1]).float(), atol=1.2, rtol=0)
    assert len(lit) == pytest.approx(float(oval.sum()) * (moved.pictures.shape[3] / 128) ** 2, rel=0.04)


def test_a_turn_keeps_a_square_square_and_within_its_angle():
    sources = white_boxes()
    sources.pixels[..., 0], sources.pixels[..., 1] = torch.arange(128), torch.arange(96).view(-1, 1)
    pictures = augmented(sources, angle=5).pictures[:, :2] * 255
    across, down = (pictures[:, :, 48 + rows, 64 + 10 - rows] - pictures[:, :, 48, 64] for rows in (0, 10))
    torch.testing.assert_close(down, torch.stack([-across[:, 1], across[:, 0]], 1), atol=1e-2, rtol=0)
    assert 2 < torch.atan2(across[:, 1], across[:, 0]).rad2deg().abs().max() <= 5


def test_random_shape_gives_the_obstacle_papers_seven_sizes():
    sources = sources_of(torch.zeros(1, 256, 416, 3, dtype=torch.uint8))
    shapes = {augmented(sources, seed, shape=96).pictures.shape[2:] for seed in range(60)}
    assert {width for _, width in shapes} == {320, 352, 384, 416, 448, 480, 512}
    assert all(height % 32 == 0 and abs(height - width * 256 / 416) <= 16 for height, width in shapes)
