import math
from dataclasses import replace

import pytest
import torch

from hmdnet import HmdnetError
from hmdnet.models.network import Network
from hmdnet.training.anchors import fit_anchors
from hmdnet.training.augment import Augmentation, augment
from hmdnet.training.batches import Batch, load_batch
from hmdnet.training.distillation import Teacher
from hmdnet.training.gammas import penalise_gammas
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.loss import complete_iou, detection_loss
from hmdnet.training.recipe import Recipe
from hmdnet.training.state import saved_gamma_counts
from hmdnet.training.validation import score

EVERYTHING = Augmentation(True, True, scale=1.5, aspect=1.2, saturation=1.5, exposure=1.5, hue=0.1, angle=5, shape=32)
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
    xyxy = load_batch(store.splits["train"], list(range(32)), torch.device("cpu")).xyxy
    ratios = (xyxy[:, None, 2:] - xyxy[:, None, :2]) / anchors
    assert ratios.log().abs().amax(2).amin(1).exp().max() < 1.4
    assert (anchors.prod(1).diff() >= 0).all()


def test_pictures_without_markers_only_lower_confidence(store):
    split = store.splits["train"]
    batch = load_batch(split, [index for index in range(32) if not len(split.labels[index])][:4], torch.device("cpu"))
    model = Network("hmdnet", 3, fit_anchors(split))
    batch = augment(batch, EVERYTHING, torch.Generator())
    box, confidence, classes = detection_loss(model.head, model(batch.pictures), batch).tolist()
    assert (box, classes) == (0, 0)
    assert 0 < confidence < 20


def test_a_step_stays_on_its_device_and_never_waits_for_a_value(store):
    """Tensors on the meta device hold no values and mix with no others, so this fails where a GPU would stall."""
    device = torch.device("meta")
    model = Network("hmdnet", 3, fit_anchors(store.splits["train"])).to(device)
    batch = augment(load_batch(store.splits["train"], list(range(8)), device), EVERYTHING, torch.Generator())
    teacher = Teacher(Network("hmdnet", 3, fit_anchors(store.splits["train"])), Hardware(device, torch.float32))
    features, maps = model.with_features(batch.pictures)
    (detection_loss(model.head, maps, batch).sum() + teacher.loss(batch.pictures, features, maps)).backward()
    penalise_gammas(model, 0.1)
    assert all(weight.grad is not None for weight in model.parameters())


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
