"""The prune stage's work: the cut, the proof that it is exact, and the refusal of one that costs accuracy."""

from dataclasses import asdict

import torch

from hmdnet.data.store import Store
from hmdnet.errors import HmdnetError
from hmdnet.models.network import Network, to_input
from hmdnet.pipeline.params import Params
from hmdnet.pruning.cut import Selection, cut, select, silence
from hmdnet.pruning.graph import ChannelGraph
from hmdnet.pruning.importance import by_gamma
from hmdnet.pruning.ratio import widths_at_ratio
from hmdnet.training.gamma_bins import GAMMA_BIN_WIDTH
from hmdnet.training.validation import score

_MAX_LOGIT_CHANGE = 5e-3  # float32 sums in another order stay far below this
_COMPARED_PICTURES = 8


def prune(
    sparse: Network, planned: dict[str, int] | None, store: Store, params: Params
) -> tuple[Network, dict[str, float]]:
    """The narrow network, and its figures. Without planned widths, the gammas and `prune.ratio` decide them."""
    graph, settings = ChannelGraph.of(sparse), params.prune
    if planned is None:
        assert settings.ratio
        planned = widths_at_ratio(graph, by_gamma(graph, sparse), settings.ratio, settings.method == "regular")
    selection = select(sparse, graph, planned)
    pruned = cut(sparse, graph, selection)
    change = _require_exact(silence(sparse, graph, selection), pruned, store)

    before, after = (score(model, store.splits["val"], store.classes) for model in (sparse, pruned))
    if before.ap50 - after.ap50 > settings.max_ap50_loss:
        raise HmdnetError(
            f"the cut would cost {before.ap50 - after.ap50:.2f} validation AP50, from {before.ap50:.1f} to "
            f"{after.ap50:.1f}, and prune.max_ap50_loss allows {settings.max_ap50_loss:g}. "
            + _advice(sparse, graph, selection, params)
        )
    return pruned, {
        **asdict(graph.cost(planned)),
        "share_cut": 1 - graph.channel_share(planned),
        "ap50": after.ap50,
        "ap50_95": after.ap50_95,
        "ap50_loss": before.ap50 - after.ap50,
        "largest_output_change": change,
    }


@torch.no_grad()
def _require_exact(silenced: Network, pruned: Network, store: Store) -> float:
    pictures = to_input(torch.tensor(store.splits["val"].spread(_COMPARED_PICTURES)))
    pairs = zip(silenced(pictures), pruned(pictures), strict=True)
    change = float(torch.stack([(first - second).abs().max() for first, second in pairs]).max())
    if not change <= _MAX_LOGIT_CHANGE:
        raise HmdnetError(
            f"removing silent channels changed the raw outputs by {change:.3g} (allowed: {_MAX_LOGIT_CHANGE}). "
            "Install the torch that uv.lock names."
        )
    return change


def _advice(sparse: Network, graph: ChannelGraph, selection: Selection, params: Params) -> str:
    loud = {group: gammas >= GAMMA_BIN_WIDTH for group, gammas in by_gamma(graph, sparse).items()}
    lost = sum(int((loud[group] & ~live).sum()) for group, live in selection.live.items())
    quiet_share = 1 - float(torch.cat(list(loud.values())).float().mean())
    cut_less = "lower prune.ratio" if params.prune.ratio else "raise the budget"
    return (
        f"{lost} of the channels to go still have a gamma of {GAMMA_BIN_WIDTH} or more; sparse training brought "
        f"{quiet_share:.0%} of all channels below that. Either {cut_less}, or raise train_sparse.l1_lambda or "
        "train_sparse.epochs, or set train_sparse.method to fade. "
        "To go ahead as the papers do, and leave the loss to fine-tuning, set prune.max_ap50_loss to 100."
    )
