"""`hmdnet sweep`: one DVC experiment for each combination of settings, up to the benchmark.

They run in the flows' clone, so the workspace stays as it is. DVC's cache gives each the stages that it shares with an
earlier one or with the workspace, the base model above all.
"""

import uuid
from functools import partial

from hmdnet.errors import HmdnetError
from hmdnet.orchestration import trade_offs
from hmdnet.orchestration.clone import Clone
from hmdnet.orchestration.grid import Changes, describe_changes, parse_grid
from hmdnet.orchestration.trade_offs import Point
from hmdnet.pipeline import paths
from hmdnet.pipeline.evidence import Comparison, load_outcome
from hmdnet.pipeline.params import Params, edit_params
from hmdnet.processes.turns import turn

_say = partial(print, flush=True)


def sweep(typed: list[str]) -> None:
    """An experiment that fails does not stop the others. Results are saved after each."""
    clone = Clone(paths.require_workspace())
    grid = parse_grid(typed, clone.workspace / paths.PARAMS)
    varied = [key for key in grid[0] if len(grid) == 1 or any(changes[key] != grid[0][key] for changes in grid)]
    params = (clone.workspace / paths.PARAMS).read_bytes()
    name = f"sweep-{uuid.uuid4().hex[:4]}"
    folder, points, failed = clone.workspace / paths.SWEEPS / name, [], []
    with turn(paths.turn_file(), _say):
        if edits := [file for file in clone.ignored_edits() if file != str(paths.PARAMS)]:
            _say(f"note: using the last commit, without the changes to {', '.join(edits)}")
        for number, changes in enumerate(grid, 1):
            _say(f"\nExperiment {number} of {len(grid)}: {describe_changes(changes)}")
            try:
                _run(clone, params, changes, f"{name}-{number}")
            except HmdnetError as error:
                failed.append(f"with {describe_changes(changes)}, {error}")
                continue
            points += _points(clone, number, f"{name}-{number}", {key: changes[key] for key in varied})
            trade_offs.save(points, folder)

    if points:
        _say(f"\n{trade_offs.summarise(points)}\n\nThe chart is {folder / trade_offs.CHART_FILE}.")
        _say(f"To take one, put its settings in {paths.PARAMS} and run `dvc repro`, which trains nothing again.")
    if failed:
        raise HmdnetError("\n".join([f"{len(failed)} of {len(grid)} experiments failed:", *failed]))


def _run(clone: Clone, params: bytes, changes: Changes, experiment: str) -> None:
    clone.reset()
    file = clone.root / paths.PARAMS
    file.write_bytes(params)
    edit_params(file, changes)
    for dataset in Params.load(file).data.parts:
        clone.take_data(dataset)
    clone.run_stage("benchmark", _say, with_earlier=True)
    clone.save_experiment(experiment)


def _points(clone: Clone, number: int, experiment: str, changes: Changes) -> list[Point]:
    model = Comparison.model_validate_json((clone.root / paths.COMPARISON).read_bytes()).exported
    return [
        Point(
            *(number, experiment, describe_changes(changes), device, precision),
            *(engine.ap50 or 0.0, engine.ap50_95 or 0.0, engine.network_ms),
            *(model.parameters, model.gflops),
        )
        for device in Params.load(clone.root / paths.PARAMS).benchmark.devices
        for precision, engine in load_outcome(clone.root / paths.DEVICES / device).result.engines.items()
    ]
