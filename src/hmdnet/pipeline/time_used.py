"""How near a network came to its budget in milliseconds."""

from hmdnet.pipeline.params import Budget

_WELL_USED = 0.9


def describe_time(network_ms: float, budget: Budget) -> str:
    assert budget.milliseconds
    share = network_ms / budget.milliseconds
    text = (
        f"The network takes {network_ms:.2f} ms on {budget.device} in {budget.precision}, "
        f"{share:.0%} of budget.milliseconds."
    )
    if share > 1:
        return (
            f"{text} Other work may have disturbed a timing: "
            "`dvc repro -f -s benchmark` or `dvc repro -f -s plan` takes it again."
        )
    if share < _WELL_USED and (budget.parameters or budget.gflops):
        return f"{text} To use more of it, set budget.parameters and budget.gflops to null."
    return text
