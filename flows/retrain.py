from typing import Any

from prefect import State, flow
from prefect.states import Completed
from pydantic import PositiveFloat, PositiveInt

from hmdnet.orchestration.form import Form
from hmdnet.orchestration.tasks import finish, is_data_new, own_clone, prepare, run_stages


@flow
def retrain(
    data_source: str | None = None,
    from_champion: bool = False,
    base_epochs: PositiveInt | None = None,
    sparse_epochs: PositiveInt | None = None,
    finetune_epochs: PositiveInt | None = None,
    max_parameters: PositiveInt | None = None,
    max_gflops: PositiveFloat | None = None,
    devices: list[str] | None = None,
) -> State[Any]:
    """Run the pipeline on the last commit and today's data. An empty field stays as in params.yaml.

    Args:
        data_source: A dataset in the workspace, as in data/raw/NAME.
        from_champion: Only fine-tune the champion's weights: a quick update on new labels.
        base_epochs: Of the full-width network.
        sparse_epochs: In which the channels to be cut fade out.
        finetune_epochs: Of the pruned network.
        max_parameters: The pruning budget, in parameters.
        max_gflops: The pruning budget, in GFLOPs at 640x640.
        devices: Where to benchmark: local, or enrolled devices.
    """
    form = Form(
        data_source, from_champion, base_epochs, sparse_epochs, finetune_epochs, max_parameters, max_gflops, devices
    )
    with own_clone() as clone:
        changes = prepare(clone, form)
        run_stages(clone, clone.stages())
        return finish(clone, changes)


@flow
def retrain_on_new_data() -> State[Any]:
    """Retrain as params.yaml says, if the pictures or labels have changed since the last whole run."""
    with own_clone() as clone:
        changes = prepare(clone, Form())
        stages = clone.stages()
        reading = stages.index("ingest") + 1
        run_stages(clone, stages[:reading])
        if not is_data_new(clone):
            return Completed(name="Unchanged", message="The data is the same as in the last whole run.")
        run_stages(clone, stages[reading:])
        return finish(clone, changes)
