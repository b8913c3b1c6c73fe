import pytest
import torch
from safetensors.torch import save_file

from hmdnet import HmdnetError
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.network import Network
from hmdnet.models.pretrained import PRETRAINED


def blank(architecture):
    return Network(architecture, 1, torch.ones(3, 3, 2)).eval()


# YOLOv5's published sizes have 80 classes. The backbones' are those of the ImageNet models, less their classifiers.
@pytest.mark.parametrize(
    ("architecture", "part", "parameters"),
    [
        ("yolov5n", "", 1_872_157),
        ("yolov5s", "", 7_235_389),
        ("yolo-mobilenetv2", "backbone", 3_504_872 - 1_281_000),
        ("yolo-resnet50", "backbone", 25_557_032 - 2_049_000),
    ],
)
def test_the_published_models_have_their_published_sizes(architecture, part, parameters):
    model = Network(architecture, 80, torch.ones(3, 3, 2)).get_submodule(part)
    assert sum(weight.numel() for weight in model.parameters()) == parameters


def test_decoding_as_worked_out_on_paper():
    head = Network("hmdnet", 1, torch.arange(1.0, 19).view(3, 3, 2)).head
    maps = [torch.full((1, 15, 64 // stride, 96 // stride), -20.0) for stride in (8, 16, 32)]
    maps[1][0, 10:15, 3, 5] = 0  # stride 16, its third anchor (11x12), row 3, column 5
    xyxy, scores = head.decode(maps, head.priors((96, 64)))
    assert scores.max() == 0.5
    assert xyxy[0, scores.argmax()].tolist() == [88 - 5.5, 56 - 6, 88 + 5.5, 56 + 6]


@pytest.mark.parametrize(("classes", "channels"), [(1, 15), (3, 24)])
def test_class_outputs_exist_only_for_several_classes(classes, channels):
    maps = Network("hmdnet", classes, torch.ones(3, 3, 2)).eval()(torch.zeros(1, 3, 640, 640))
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
            PRETRAINED["hmdnet"].load_into(blank("hmdnet"), tmp_path / name)


@pytest.mark.parametrize(
    ("architecture", "ours", "theirs"),
    [
        ("hmdnet", "stages.0.0.project.norm.weight", "blocks.0.0.bn2.weight"),
        ("yolo-mobilenetv2", "stages.5.2.project.conv.weight", "blocks.5.2.conv_pwl.weight"),
        ("yolo-resnet50", "stages.2.0.shortcut.norm.running_var", "layer2.0.downsample.1.running_var"),
    ],
)
def test_pretrained_weights_see_bgr_as_they_saw_normalised_rgb(tmp_path, architecture, ours, theirs):
    pretrained, original, loaded = PRETRAINED[architecture], blank(architecture).backbone, blank(architecture)
    assert pretrained.their_name(ours) == theirs
    tensors = {pretrained.their_name(name): tensor for name, tensor in original.state_dict().items()}
    assert len(tensors) == len(original.state_dict())
    save_file(tensors, tmp_path / "timm")
    pretrained.load_into(loaded, tmp_path / "timm")

    bgr = torch.rand(1, 3, 32, 32)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    # The border differs, as padding is black for us and was the mean colour for them.
    found, expected = loaded.backbone.stem(bgr), original.stem((bgr.flip(1) - mean) / std)
    torch.testing.assert_close(found[..., 2:-1, 2:-1], expected[..., 2:-1, 2:-1])


def test_without_network_the_error_gives_both_ways_out(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(HmdnetError, match=r"train_base.backbone.*that file's path.*`none`"):
        PRETRAINED["hmdnet"].download()
