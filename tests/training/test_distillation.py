import pytest
import torch

from hmdnet.models.network import to_input
from hmdnet.training.distillation import Teacher, unexplained_share
from hmdnet.training.hardware import Hardware


def test_features_are_compared_up_to_a_linear_map():
    torch.manual_seed(0)
    teacher = torch.randn(8, 4, 20, 20)
    mixed = torch.einsum("oc,bchw->bohw", torch.randn(9, 4), teacher) + 3
    assert unexplained_share(mixed, teacher) < 1e-3
    assert unexplained_share(teacher[:, :1], teacher) == pytest.approx(0.75, abs=0.02)
    assert unexplained_share(torch.zeros(8, 2, 20, 20), teacher) == pytest.approx(1)


@pytest.mark.parametrize("field", range(8))
def test_each_output_is_drawn_towards_the_teachers(trained, store, field):
    pictures = to_input(torch.tensor(store.splits["train"].spread(8)))
    with torch.no_grad():
        features, maps = trained.model.with_features(pictures)
    teacher = Teacher(trained.model, Hardware.choose("cpu"))

    def slope_at(shift):
        shift = torch.tensor(shift, requires_grad=True)
        moved = [raw + shift * (torch.arange(24) % 8 == field).view(24, 1, 1) for raw in maps]
        return torch.autograd.grad(teacher.loss(pictures, features, moved), shift)[0]

    assert slope_at(-0.2) < 0 < slope_at(0.2)
