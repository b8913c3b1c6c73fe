import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from hmdnet import HmdnetError
from hmdnet.models.network import Network
from hmdnet.training.anchors import fit_anchors
from hmdnet.training.augment import augment
from hmdnet.training.augmentation import Augmentation
from hmdnet.training.batches import Batch
from hmdnet.training.distillation import Teacher
from hmdnet.training.epochs import Epochs
from hmdnet.training.fade import Fade
from hmdnet.training.gammas import penalise_gammas
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.loss import complete_iou, detection_loss
from hmdnet.training.objective import Objective
from hmdnet.training.patch_front import take_over
from hmdnet.training.recipe import Recipe
from hmdnet.training.sources import Supply
from hmdnet.training.state import saved_gamma_counts
from hmdnet.training.validation import score

EVERYTHING = Augmentation(True, True, scale=1.5, aspect=1.2, saturation=1.5, exposure=1.5, hue=0.1, angle=5, shape=32)
EVERYTHING = replace(EVERYTHING, window=160, shrink=2, paste=1, diamonds=0.5, blur=0.5, night=0.3, fog=0.3)
CPU = torch.device("cpu")
SHAPE = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2


@pytest.mark.parametrize(
    ("other", "iou", "ciou"),
    [
        ((0, 0, 2, 2), 1, 1),
        ((1, 0, 3, 2), 1 / 3, 1 / 3 - 1 / 13),
        ((4, 0, 6, 2), 0, -16 / 40),
        ((-1, 0, 3, 2), 1 / 2, 1 / 2 - SHAPE**2 / (1 / 2 + SHAPE)),
    ],
)
def test_ciou_as_worked_out_on_paper(other, iou, ciou):
    assert complete_iou(torch.tensor([0.0, 0, 2, 2]), torch.tensor(other).float()) == pytest.approx(
        (iou, ciou), abs=1e-5
    )


def test_training_learns_boxes_and_classes(trained, store):
    assert score(trained.model, store.splits["train"], store.classes).ap50 > 80


def test_anchors_fit_every_box(store):
    anchors = fit_anchors(store.splits["train"]).view(-1, 2)
    xyxy = torch.tensor(Supply(store.splits["train"], CPU)(np.arange(32)).boxes.xyxy)
    ratios = (xyxy[:, None, 2:] - xyxy[:, None, :2]) / anchors
    assert ratios.log().abs().amax(2).amin(1).exp().max() < 1.4
    assert (anchors.prod(1).diff() >= 0).all()


def test_pictures_without_markers_only_lower_confidence(store):
    split = store.splits["train"]
    empty = Supply(split, CPU)(np.flatnonzero([not len(labels) for labels in split.labels])[:4])
    model = Network("hmdnet", 3, fit_anchors(split))
    batch = augment(empty, EVERYTHING, np.random.default_rng(0))
    box, confidence, classes = detection_loss(model.head, model(batch.pictures), batch).tolist()
    assert (box, classes) == (0, 0)
    assert 0 < confidence < 20


@pytest.mark.parametrize("spare_bytes", [0, math.inf])
def test_a_step_stays_on_its_device_and_never_waits_for_a_value(store, spare_bytes):
    """Tensors on the meta device hold no values and mix with no others, so this fails where a GPU would stall."""
    hardware, split = Hardware(torch.device("meta"), torch.float32), store.splits["train"]
    model, base = (Network("hmdnet-patch", 3, fit_anchors(split)).to(hardware.device) for _ in range(2))
    batch = augment(Supply(split, hardware.device, spare_bytes)(np.arange(8)), EVERYTHING, np.random.default_rng(0))
    Objective(model, hardware, Teacher(base, hardware), compiled=False)(batch)[0].backward()
    penalise_gammas(model, 0.1)
    Fade(model, {"backbone.stem.norm": [True, False] * 8}, hardware.device).apply(model, 0.5)
    assert all(weight.grad is not None for weight in model.parameters())


def test_pictures_that_stay_on_the_device_are_those_on_disk(store, tmp_path):
    split, indices = store.splits["train"], np.array([5, 0, 5, 31])
    moved = replace(split, pixels=replace(split.pixels, folder=tmp_path / "store"))
    (tmp_path / "store").symlink_to(split.pixels.folder)
    resident, too_large = Supply(moved, CPU, math.inf), Supply(moved, CPU, split.pixels[:].nbytes - 1)
    (tmp_path / "store").unlink()
    assert resident(indices).pixels.equal(Supply(split, CPU)(indices).pixels)
    with pytest.raises(FileNotFoundError):
        too_large(indices)


def test_compiled_the_network_and_the_loss_are_one_graph_each_for_all_batches(trained, store, monkeypatch):
    graphs, compile_with = [], torch.compile

    def record(graph, _):
        graphs.append(graph)
        return graph

    # Generating the kernels takes minutes, and is torch's own affair.
    monkeypatch.setattr(torch, "compile", lambda code, mode, **options: compile_with(code, backend=record, **options))
    hardware, recipe = Hardware.choose("cpu"), Recipe(1, 1, 4, 0, replace(EVERYTHING, shape=0))
    plain, compiled = (Objective(trained.model, hardware, None, compiled) for compiled in (False, True))
    for batch in Epochs(store.splits["test"], recipe, hardware).batches(1):
        torch.testing.assert_close(compiled(batch), plain(batch))
    assert len(graphs) == 2


def test_weights_say_how_often_a_picture_is_seen(store, monkeypatch):
    seen, split = [], store.splits["train"]
    monkeypatch.setattr("hmdnet.training.epochs.Supply", lambda *_: seen.extend)
    monkeypatch.setattr("hmdnet.training.epochs.augment", lambda *_: None)
    recipe = Recipe(1, 1, batch_size=2, weights={r"000[0-3]\.": 2.5, "0003": 2, r"003\d": 0.25})
    epochs = Epochs(split, recipe, Hardware.choose("cpu"))
    for epoch in range(200):
        list(epochs.batches(epoch))
    assert np.bincount(seen) / 200 == pytest.approx([2.5] * 3 + [5] + [1] * 26 + [0.25] * 2, abs=0.25)
    with pytest.raises(HmdnetError, match=r"training.weights has Truck, which is in no training picture's name"):
        Epochs(split, replace(recipe, weights={"Truck": 2}), Hardware.choose("cpu"))


def test_the_patch_front_learns_to_stand_in_for_hmdnets(trained, store, monkeypatch):
    monkeypatch.setattr("hmdnet.training.patch_front._STEPS", 400)
    model = Network("hmdnet-patch", 3, trained.model.head.anchors_wh)
    for part in ("neck", "head"):
        model.get_submodule(part).load_state_dict(trained.model.get_submodule(part).state_dict())
    take_over(model.backbone, trained.model.backbone, store.splits["train"], seed=0)
    assert score(model.eval(), store.splits["train"], store.classes).ap50 > 20


def short_run(trained, store, hardware, **changes):
    recipe = Recipe(**{"epochs": 2, "learning_rate": 1e-4, "batch_size": 8, "augmentation": EVERYTHING, **changes})
    return train(trained.model, store, recipe, hardware)


def test_a_seed_fixes_the_weights_on_cpu(trained, store):
    first, second, other = (
        short_run(trained, store, Hardware.choose("cpu"), seed=seed).state_dict() for seed in (1, 1, 2)
    )
    assert all(first[name].equal(second[name]) for name in first)
    assert not all(first[name].equal(other[name]) for name in first)


@pytest.mark.parametrize(
    "hardware",
    [
        lambda: Hardware(torch.device("cpu"), torch.bfloat16),
        pytest.param(
            lambda: Hardware.choose("cuda"), marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
    ids=["cpu", "cuda"],
)
def test_mixed_precision_keeps_accuracy(trained, store, hardware):
    model = short_run(trained, store, hardware(), epochs=1, augmentation=Augmentation())
    assert score(model, store.splits["train"], store.classes).ap50 > 70


def test_a_diverged_loss_stops_with_advice(trained, store):
    with pytest.raises(HmdnetError, match=r"diverged in epoch 1.*learning_rate"):
        short_run(trained, store, Hardware.choose("cpu"), learning_rate=1e30)


@pytest.mark.parametrize("method", [("adamw", 0), ("sgd", 0.01)])
def test_a_run_cut_after_any_epoch_ends_with_the_same_weights(trained, store, tmp_path, method):
    def cut_short(history):
        raise KeyboardInterrupt

    few = replace(store, splits=dict.fromkeys(("train", "val"), store.splits["test"]))
    arguments = trained.model, few, Recipe(3, 1e-3, 12, 0, EVERYTHING, *method), Hardware.choose("cpu")
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            train(*arguments, state_file=tmp_path / "state", on_epoch=cut_short)
    resumed, unbroken = train(*arguments, state_file=tmp_path / "state").state_dict(), train(*arguments).state_dict()
    assert len(saved_gamma_counts(tmp_path / "state")) == 3
    assert all(resumed[name].equal(unbroken[name]) for name in unbroken)


def test_an_ignored_region_is_neither_taught_nor_punished(store):
    def confidence_gradients(ignored):
        region, flag = torch.tensor([[16.0, 8, 40, 24]]), torch.tensor([ignored])
        batch = Batch(
            torch.zeros(2, 3, 64, 64), region, torch.tensor([-1]), torch.tensor([1]), torch.tensor([False]), flag
        )
        maps = [torch.zeros(2, 24, side, side, requires_grad=True) for side in (8, 4, 2)]
        detection_loss(Network("hmdnet", 3, fit_anchors(store.splits["train"])).head, maps, batch).sum().backward()
        return maps[0].grad[:, 4]

    expected = confidence_gradients(ignored=False)
    assert (expected > 0).all()
    expected[1, 1:3, 2:5] = 0
    assert confidence_gradients(ignored=True).equal(expected)
