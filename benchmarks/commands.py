"""The commands, the stages and the flow on a generated dataset and on ten times as much, with one epoch a training.

python benchmarks/commands.py DIR [TRAINING_PICTURES]
"""

import subprocess
import sys
import timeit
from pathlib import Path

from pipeline import timed_repro

from hmdnet.data.synthetic import write_synthetic
from hmdnet.pipeline.params import edit_params
from hmdnet.tables import render_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import commit, free_port
from served_flows import hmdnet_up

ONE_EPOCH = {f"{phase}.epochs": 1 for phase in ("train_base", "train_sparse", "finetune")}


def flow_seconds(workspace: Path) -> dict[str, float]:
    """DVC has every stage already, so what exceeds an idle `dvc repro` is the flow's own."""
    commit(workspace)
    started = timeit.default_timer()
    with hmdnet_up(workspace, "--mlflow-port", free_port(), "--prefect-port", free_port()) as flows:
        times = {"up, until ready": timeit.default_timer() - started}
        for turn in ("the first time", "again"):
            started = timeit.default_timer()
            assert flows.outcome(flows.trigger())["type"] == "COMPLETED", flows.log.read_text()
            times[f"retrain, with nothing to do, {turn}"] = timeit.default_timer() - started
    return times


def measure(folder: Path, pictures: int) -> dict[str, float]:
    def seconds(*command: str | Path, cwd: Path = folder) -> float:
        return timeit.timeit(lambda: subprocess.run(command, cwd=cwd, check=True, capture_output=True), number=1)

    data, workspace = folder / "data", folder / "workspace"
    write_synthetic(data, pictures, pictures // 5, pictures // 5)
    times = {"check": seconds("hmdnet", "check", data)}
    times["init"] = seconds("hmdnet", "init", workspace, "--data", data, "--preset", "synthetic")
    edit_params(workspace / "params.yaml", ONE_EPOCH | {"prune.max_ap50_loss": 100})
    times |= {f"stage {name}": spent for name, spent in timed_repro(str(workspace)).items()}
    times["dvc repro, with nothing to do"] = seconds("dvc", "repro", cwd=workspace)
    times |= flow_seconds(workspace)
    for command in ("detect", "evaluate"):
        times[command] = seconds("hmdnet", command, data, "--model", "build/bundle", cwd=workspace)
    return times


def main() -> None:
    folder, pictures = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 300
    small, large = (measure(folder / str(count), count) for count in (pictures, 10 * pictures))
    rows = [(name, f"{small[name]:.1f}", f"{large[name]:.1f}", f"{large[name] / small[name]:.1f}x") for name in small]
    print(render_table(("seconds", f"{pictures} pictures", f"{10 * pictures}", "growth"), rows))


if __name__ == "__main__":
    main()
