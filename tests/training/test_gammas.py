"""The papers' L1 penalty."""

import copy

import pytest
import torch
from small_datasets import store_of
from torch.optim.optimizer import register_optimizer_step_pre_hook

from hmdnet.training.gamma_bins import GAMMA_BINS
from hmdnet.training.gammas import count_gammas
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.recipe import Recipe


@pytest.fixture(scope="module")
def small(dataset, tmp_path_factory):
    return store_of(dataset, tmp_path_factory.mktemp("small"), size=64)


class FirstStepError(Exception):
    pass


def first_step(model, store, precision, penalty):
    """The scales and biases, and the gradients with which the optimizer is about to move them."""

    def stop(optimizer, *_):
        weights = optimizer.param_groups[1]["params"]
        raise FirstStepError(torch.cat(weights).detach(), torch.cat([weight.grad for weight in weights]))

    recipe = Recipe(10, 0.01, 4, optimizer="sgd", gamma_penalty=penalty)
    with register_optimizer_step_pre_hook(stop), pytest.raises(FirstStepError) as caught:
        train(model, store, recipe, Hardware.choose("cpu", precision))
    return caught.value.args


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_lambda_is_untouched_by_loss_scaling_and_clipping(trained, small, precision):
    model = copy.deepcopy(trained.model)
    model.neck.down8.norm.weight.data[:5] *= -1
    (weights, plain), (_, penalised) = (first_step(model, small, precision, penalty) for penalty in (0, 0.5))
    vectors = [(name, weight) for name, weight in model.named_parameters() if weight.ndim == 1]
    is_gamma = torch.cat([torch.full(weight.shape, name.endswith("norm.weight")) for name, weight in vectors])
    torch.testing.assert_close(penalised - plain, 0.5 * weights.sign() * is_gamma, atol=1e-5, rtol=0)


def test_the_averaged_model_that_gets_pruned_is_the_sparse_one_of_the_last_epoch(trained, small):
    before = count_gammas(trained.model)
    recipe = Recipe(8, 0.02, 4, optimizer="sgd", gamma_penalty=0.3)
    after = count_gammas(train(trained.model, small, recipe, Hardware.choose("cpu")))
    assert before[0] == 0
    assert after[0] > 0.3 * sum(after)


def test_the_histogram_counts_every_gamma_by_its_size():
    norm = torch.nn.BatchNorm2d(5)
    norm.weight.data = torch.tensor([0, -0.04, 0.07, -1.01, 99])
    counts = count_gammas(norm)
    assert len(counts) == GAMMA_BINS
    assert {place: count for place, count in enumerate(counts) if count} == {0: 2, 1: 1, 20: 1, GAMMA_BINS - 1: 1}
