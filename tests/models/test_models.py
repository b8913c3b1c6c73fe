import pytest
import torch
from safetensors.torch import save_file

from hmdnet import HmdnetError
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.hmdnet import Backbone, HmdNet
from hmdnet.models.pretrained import download_weights, load_backbone, timm_names


def test_decoding_as_worked_out_on_paper():
    head = HmdNet(1, torch.arange(1.0, 19).view(3, 3, 2)).head
    maps = [torch.full((1, 15, 64 // stride, 96 // stride), -20.0) for stride in (8, 16, 32)]
    maps[1][0, 10:15, 3, 5] = 0  # stride 16, its third anchor (11x12), row 3, column 5
    xyxy, scores = head.decode(maps, head.priors((96, 64)))
    assert scores.max() == 0.5
    assert xyxy[0, scores.argmax()].tolist() == [88 - 5.5, 56 - 6, 88 + 5.5, 56 + 6]


@pytest.mark.parametrize(("classes", "channels"), [(1, 15), (3, 24)])
def test_class_outputs_exist_only_for_several_classes(classes, channels):
    maps = HmdNet(classes, torch.ones(3, 3, 2)).eval()(torch.zeros(1, 3, 640, 640))
    assert [tuple(raw.shape[1:]) for raw in maps] == [(channels, side, side) for side in (80, 40, 20)]


def test_a_checkpoint_comes_back_whole_and_byte_for_byte(trained, tmp_path):
    trained.save(tmp_path / "a")
    loaded = Checkpoint.load(tmp_path / "a")
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (loaded.classes, loaded.input_wh) == (trained.classes, trained.input_wh)
    torch.testing.assert_close(loaded.model.state_dict(), trained.model.state_dict(), check_stride=False)
    assert loaded.model.head.anchors_wh.equal(trained.model.head.anchors_wh)


def test_other_files_are_refused(tmp_path):
    save_file({"weight": torch.ones(1)}, tmp_path / "other")
    torch.save({}, tmp_path / "pickle")
    for name in ("other", "pickle"):
        with pytest.raises(HmdnetError, match=f"{name}: not an hmdnet checkpoint"):
            Checkpoint.load(tmp_path / name)
        with pytest.raises(HmdnetError, match=f"{name}: not the model.safetensors"):
            load_backbone(Backbone(), tmp_path / name)


def test_pretrained_weights_see_bgr_as_they_saw_normalised_rgb(tmp_path):
    original, ours = Backbone().eval(), Backbone().eval()
    names = timm_names(original)
    assert names["blocks.0.project.norm.weight"] == "blocks.0.0.bn2.weight"
    assert names["blocks.6.project.conv.weight"] == "blocks.6.0.conv_pwl.weight"
    save_file({names[name]: tensor for name, tensor in original.state_dict().items()}, tmp_path / "timm")
    load_backbone(ours, tmp_path / "timm")

    bgr = torch.rand(1, 3, 32, 32)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    # The first row and column differ, as padding is black for us and was the mean colour for them.
    torch.testing.assert_close(ours.stem(bgr)[..., 1:, 1:], original.stem((bgr.flip(1) - mean) / std)[..., 1:, 1:])


def test_without_network_the_error_gives_both_ways_out(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(HmdnetError, match=r"train_base.backbone.*that file's path.*`none`"):
        download_weights()
