from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hmdnet.training.augment import Augmentation, augment
from hmdnet.training.batches import Batch


def white_boxes(count=8):
    """Black pictures with one white box each, whose class is the picture's number."""
    pictures = torch.zeros(count, 3, 96, 128)
    xyxy = torch.tensor([[20 + 6 * index, 12 + 4 * index, 50 + 7 * index, 40 + 4 * index] for index in range(count)])
    for picture, (left, top, right, bottom) in zip(pictures, xyxy, strict=True):
        picture[:, top:bottom, left:right] = 1
    ignored = torch.arange(count) == 5
    return Batch(pictures, xyxy.float(), torch.arange(count), torch.arange(count), ~ignored, ignored)


def test_with_everything_off_nothing_changes():
    batch = white_boxes()
    batch.pictures.uniform_()
    same = augment(batch, Augmentation(), torch.Generator())
    torch.testing.assert_close(same.pictures, batch.pictures, atol=1e-4, rtol=0)
    torch.testing.assert_close(same.xyxy, batch.xyxy)
    assert same.visible.equal(batch.visible)
    assert same.ignored.equal(batch.ignored)


@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.floats(1, 2), st.floats(1, 1.5), st.booleans())
def test_boxes_stay_on_their_objects(seed, mosaic, mirror, scale, aspect, recolour):
    colours = (2, 1.01, 0.3) if recolour else ()
    moved = augment(
        white_boxes(), Augmentation(mosaic, mirror, scale, aspect, *colours), torch.Generator().manual_seed(seed)
    )
    unexplained = moved.pictures[:, 0] > 0.5
    assert moved.visible.any()
    assert not (moved.visible & moved.ignored).any()
    for xyxy, index, visible in zip(
        moved.xyxy.round().long().tolist(), moved.picture_ids, moved.visible | moved.ignored, strict=True
    ):
        left, top, right, bottom = xyxy
        if visible and min(right - left, bottom - top) > 2:
            assert (moved.pictures[index, 0, top + 1 : bottom - 1, left + 1 : right - 1] > 0.5).all()
        if visible or left == 0 or top == 0 or right == 128 or bottom == 96:
            unexplained[index, max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = False
    assert not unexplained.any()


def test_a_mosaic_shows_several_pictures():
    random = torch.Generator().manual_seed(0)
    batches = [augment(white_boxes(), Augmentation(mosaic=True, scale=2), random) for _ in range(20)]
    from_another = torch.cat([(moved.class_ids != moved.picture_ids)[moved.visible] for moved in batches])
    assert 0.2 < from_another.float().mean() < 0.8


@pytest.mark.parametrize("settings", [Augmentation(hue=0.2), Augmentation(saturation=2), Augmentation(exposure=2)])
def test_colours_change_and_grey_stays_grey(settings):
    batch = white_boxes()
    batch.pictures[:, :, :48] = 0.4
    batch.pictures[:, :, 48:] = torch.tensor([0.2, 0.3, 0.5]).view(3, 1, 1)
    pictures = augment(batch, settings, torch.Generator().manual_seed(0)).pictures
    assert pictures[:, :, 10, 10].std(dim=1).max() < 1e-5
    assert pictures[:, :, 80, 10].std(dim=0).max() > 0.02


@given(st.integers(0, 10**6), st.floats(1, 45), st.sampled_from([0, 32]))
def test_a_turned_box_fits_an_oval_object(seed, angle, shape):
    rows, columns = torch.meshgrid(torch.arange(96) + 0.5, torch.arange(128) + 0.5, indexing="ij")
    oval = (((columns - 70) / 24) ** 2 + ((rows - 44) / 10) ** 2 <= 1).float()
    flags = torch.tensor([True])
    batch = Batch(
        oval.expand(1, 3, 96, 128), torch.tensor([[46.0, 34, 94, 54]]), *torch.zeros(2, 1).long(), flags, ~flags
    )
    moved = augment(batch, Augmentation(mirror=True, angle=angle, shape=shape), torch.Generator().manual_seed(seed))
    lit = (moved.pictures[0, 0] > 0.5).nonzero().flip(1)
    torch.testing.assert_close(moved.xyxy[0], torch.cat([lit.amin(0), lit.amax(0) + 1]).float(), atol=1.2, rtol=0)
    zoom = moved.pictures[0, 0].numel() / oval.numel()
    assert len(lit) == pytest.approx(float(oval.sum()) * zoom, rel=0.04)


def test_a_turn_keeps_a_square_square_and_within_its_angle():
    batch = white_boxes()
    batch.pictures[:, 0], batch.pictures[:, 1] = torch.arange(128) / 128, torch.arange(96).view(-1, 1) / 128
    pictures = augment(batch, Augmentation(angle=5), torch.Generator().manual_seed(0)).pictures[:, :2] * 128
    across, down = (pictures[:, :, 48 + rows, 64 + 10 - rows] - pictures[:, :, 48, 64] for rows in (0, 10))
    torch.testing.assert_close(down, torch.stack([-across[:, 1], across[:, 0]], 1), atol=1e-2, rtol=0)
    assert 2 < torch.atan2(across[:, 1], across[:, 0]).rad2deg().abs().max() <= 5


def test_random_shape_gives_the_obstacle_papers_seven_sizes():
    random, batch = torch.Generator().manual_seed(0), white_boxes(1)
    batch = replace(batch, pictures=torch.zeros(1, 3, 256, 416))
    shapes = {augment(batch, Augmentation(shape=96), random).pictures.shape[2:] for _ in range(80)}
    assert {width for _, width in shapes} == {320, 352, 384, 416, 448, 480, 512}
    assert all(height % 32 == 0 and abs(height - width * 256 / 416) <= 16 for height, width in shapes)
