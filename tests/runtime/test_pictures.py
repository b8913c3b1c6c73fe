import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from hmdnet import HmdnetError
from hmdnet.runtime.pictures import decode, list_files, read_header


def encoded(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_pictures_come_upright_and_agree_with_their_header(orientation, kind):
    image = Image.new("RGB", (128, 64))
    image.paste((255, 255, 255), (0, 0, 32, 16))
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(image, kind, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))

    picture = decode(data, "a")
    assert picture.source_wh == upright.size == read_header(io.BytesIO(data), "a").upright_wh
    assert np.abs(picture.pixels.astype(int) - np.array(upright)).mean() < 2


def test_a_large_jpeg_is_decoded_no_larger_than_needed():
    picture = decode(encoded(Image.new("RGB", (1600, 900))), "a", fit_wh=(320, 192))
    assert (picture.pixels.shape, picture.source_wh) == ((225, 400, 3), (1600, 900))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a JPEG"),
        (b"<html>", "not a JPEG"),
        (encoded(Image.effect_noise((200, 200), 50))[:3000], "cut short"),
        (encoded(Image.new("1", (9100, 9100)), "PNG"), "80 megapixels"),
        (encoded(Image.new("1", (12000, 9000)), "PNG"), "80 megapixels"),
    ],
    ids=["empty", "text", "cut", "large", "larger"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_pictures_are_named(data, cause):
    with pytest.raises(HmdnetError, match=f"a.jpg: .*{cause}"):
        decode(data, "a.jpg")


def test_listing_follows_links_but_not_in_circles(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/a.jpg").touch()
    (tmp_path / "real/._a.jpg").touch()
    (tmp_path / "set").mkdir()
    (tmp_path / "set/images").symlink_to(tmp_path / "real")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert list_files(tmp_path / "set") == [tmp_path / "set/images/a.jpg"]
