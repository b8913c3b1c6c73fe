"""The commands and their options. Each imports its work when called, so that `--help` answers at once.

Typer evaluates these annotations, so they are spelt as Python 3.8 needs.
"""

import os
import sys
from datetime import datetime
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import List, Optional

import typer

from hmdnet.errors import HmdnetError, exit_on_error

app = typer.Typer(
    help="Train, prune and run a tiny hazmat-marker detector.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
devices = typer.Typer(rich_markup_mode=None)
app.add_typer(devices, name="devices")


class LabelFormat(str, Enum):
    auto = "auto"
    yolo = "yolo"
    voc = "voc"
    coco = "coco"


class SplitChoice(str, Enum):
    train = "train"
    val = "val"
    test = "test"
    all = "all"


_DATASET = typer.Argument(help="A folder or zip of pictures with YOLO, VOC or COCO labels.")
_FORMAT = typer.Option("auto", "--format", help="Which labels to read, where a dataset holds several formats.")
_LABELS = typer.Option(
    None, metavar="PATH", help="The file or folder to take labels from, where it holds several sets."
)
_NAME = typer.Option(None, help="The registered model. [default: promote.name in params.yaml, or hmdnet]")
_MODEL = typer.Option(
    None,
    metavar="MODEL",
    help="A bundle's folder, as in build/bundle, or models:/NAME@champion. [default: ready, for hazmat placards]",
)
_PLAIN_HTTP = typer.Option(False, "--allow-plain-http", help="For a network that is itself encrypted.")
_CARGO = typer.Option(False, "--cargo", help="Read the markers' UN numbers. Needs the cargo extra.")
_CARGO_TABLE = typer.Option(
    None, metavar="CSV", help="The hazardous materials table, for names, classes and a cross-check. Implies --cargo."
)


@app.command()
def init(
    folder: Path = typer.Argument(metavar="DIR", help="A new or empty folder."),
    data: Optional[Path] = typer.Option(None, help="A labelled dataset, which is copied in and tracked with DVC."),
    preset: Optional[str] = typer.Option(
        None, help="roadside (the default with --data), synthetic (the default without), placards, paper or obstacles."
    ),
    label_format: LabelFormat = _FORMAT,
    labels: Optional[List[Path]] = _LABELS,
) -> None:
    """Make a workspace in which `dvc repro` runs the pipeline."""
    _require_pipeline("init")
    from hmdnet.cli.init import run

    run(folder, data, preset, label_format.value, labels or [])


@app.command()
def check(
    dataset: Path = _DATASET,
    coco: Optional[Path] = typer.Option(None, metavar="OUT.json", help="Write what was read as COCO."),
    sheet: Optional[Path] = typer.Option(
        None, metavar="OUT.jpg", help="The contact sheet. [default: a temporary file]"
    ),
    size: Optional[int] = typer.Option(None, min=64, max=2048, help="The long side to train at. [default: 640]"),
    group_by: Optional[str] = typer.Option(
        None, metavar="PATTERN", help="Keep pictures together whose names match alike."
    ),
    label_format: LabelFormat = _FORMAT,
    labels: Optional[List[Path]] = _LABELS,
) -> None:
    """Read a dataset, and print what it holds, its split and every repair.

    In a workspace, its own dataset is read with the settings in params.yaml.
    """
    _require_pipeline("check")
    from hmdnet.cli.check import run

    run(dataset, coco, sheet, size=size, group_by=group_by, format=label_format.value, labels=labels)


@app.command()
def detect(
    sources: List[Path] = typer.Argument(metavar="SOURCE...", help="Pictures, videos, or folders of them."),
    model: Optional[str] = _MODEL,
    score: Optional[float] = typer.Option(None, min=0, max=1, help="Override the model's score threshold."),
    draw: Optional[Path] = typer.Option(None, metavar="DIR", help="Save each frame with its boxes drawn."),
    labels: Optional[Path] = typer.Option(
        None, metavar="DIR", help="Save each frame with VOC labels, to be corrected."
    ),
    cargo: bool = _CARGO,
    cargo_table: Optional[Path] = _CARGO_TABLE,
) -> None:
    """Print one JSON line of detections for each picture or video frame."""
    from hmdnet.cli.detect import run

    raise typer.Exit(run(sources, _model(model), score, draw, labels, cargo, cargo_table))


@app.command()
def watch(
    source: str = typer.Argument(
        help="A video, a folder of photos, rtsp://..., a camera's number, a GStreamer pipeline or a name in --config."
    ),
    config: Optional[Path] = typer.Option(None, help="A file of cameras, or agent.json, which also gives its model."),
    camera: Optional[str] = typer.Option(None, metavar="NAME", help="What events call it. [default: from SOURCE]"),
    model: Optional[str] = _MODEL,
    score: Optional[float] = typer.Option(None, help="Override the model's score threshold."),
    region: Optional[str] = typer.Option(
        None, metavar="'X,Y X,Y...'", help="Only markers in this rectangle or polygon count; 1,1 is bottom right."
    ),
    min_frames: Optional[int] = typer.Option(None, help="In which a marker must show. [default: 3, and 1 in photos]"),
    webhook: Optional[str] = typer.Option(None, metavar="URL", help="Where to POST each event."),
    allow_plain_http: bool = _PLAIN_HTTP,
    events: Optional[Path] = typer.Option(None, metavar="DIR", help="Where to store. [default: hmdnet-events/NAME]"),
    cargo: bool = _CARGO,
    cargo_table: Optional[Path] = _CARGO_TABLE,
    once: bool = typer.Option(False, "--once", help="End after the photos that a folder holds now."),
) -> None:
    """Print, store and deliver one event for each hazmat vehicle that passes a camera."""
    from hmdnet.cli.watch import run

    run(
        source,
        config,
        camera,
        model if config else _model(model),
        events,
        once,
        score=score,
        region=region,
        min_frames=min_frames,
        webhook=webhook,
        allow_plain_http=allow_plain_http,
        cargo=cargo,
        cargo_table=cargo_table,
    )


@app.command()
def evaluate(
    dataset: Path = _DATASET,
    model: Optional[str] = _MODEL,
    split: Optional[SplitChoice] = typer.Option(None, help="By default test; else val; else, undivided, all."),
    label_format: LabelFormat = _FORMAT,
    labels: Optional[List[Path]] = _LABELS,
) -> None:
    """Print a model's AP50, AP50-95, precision and recall on a dataset, by class."""
    _require_pipeline("evaluate")
    from hmdnet.cli.evaluate import run

    run(dataset, _model(model), split.value if split else None, format=label_format.value, labels=labels)


@app.command()
def sweep(
    settings: List[str] = typer.Argument(
        metavar="KEY=VALUE,VALUE...", help="Settings of params.yaml, as in budget.gflops=0.5,0.8 finetune.epochs=20,40."
    ),
) -> None:
    """Try every combination of settings as a DVC experiment, and draw accuracy against time.

    Stages that the experiments have in common run once. Nothing is promoted, and the workspace stays as it is.
    """
    _require_pipeline("sweep")
    from hmdnet.orchestration.sweep import sweep

    sweep(settings)


@app.command()
def agent(
    config: Path = typer.Option(Path("/etc/hmdnet/agent.json"), help="The file that `hmdnet devices enrol` wrote."),
    once: bool = typer.Option(False, "--once", help="Update, serve open benchmarks, report, and exit."),
) -> None:
    """Run on a device: keep its model up to date, and serve benchmarks."""
    from hmdnet.cli.agent import run

    raise typer.Exit(run(config, once))


@devices.callback(invoke_without_command=True)
def show_devices(context: typer.Context) -> None:
    """Show each device's and camera's health; enrol or revoke a device; collect frames."""
    if context.invoked_subcommand is None:
        from hmdnet.cli.devices import show

        show()


@devices.command()
def enrol(
    device: str,
    url: Optional[str] = typer.Option(
        None, help="The server's address as the device sees it. [default: MLFLOW_TRACKING_URI]"
    ),
    alias: str = typer.Option("champion", help="What the device follows: champion, canary, or an alias of yours."),
    backend: str = typer.Option("auto", help="auto, tensorrt or onnxruntime."),
    ca_file: Optional[str] = typer.Option(None, help="Where the device will have your own authority's certificate."),
    name: Optional[str] = _NAME,
    output: Optional[Path] = typer.Option(None, help="Where to write its config file. [default: DEVICE.agent.json]"),
    allow_plain_http: bool = _PLAIN_HTTP,
) -> None:
    """Make a device's account, experiment and config file."""
    from hmdnet.cli.devices import enrol

    enrol(
        device,
        output,
        url,
        model=_model_name(name),
        alias=alias,
        backend=backend,
        ca_file=ca_file,
        allow_plain_http=allow_plain_http,
    )


@devices.command()
def revoke(device: str) -> None:
    """Delete a device's account. Its results are kept."""
    from hmdnet.cli.devices import revoke

    revoke(device)


@devices.command()
def collect(
    folder: Path = typer.Argument(metavar="DIR", help="Outside a workspace's data/raw."),
    since: Optional[datetime] = typer.Option(None, formats=["%Y-%m-%d"], help="The first day of upload to take."),
) -> None:
    """Fetch the frames that cameras uploaded, with their model's boxes as VOC labels, to be corrected."""
    from hmdnet.cli.devices import collect

    raise typer.Exit(collect(folder, f"{since:%Y-%m-%d}" if since else ""))


@app.command()
def approve(
    version: Optional[int] = typer.Argument(None, min=1, help="By default the one that waits as `canary`."),
    name: Optional[str] = _NAME,
) -> None:
    """Make a version that passed the gate the champion."""
    _require_pipeline("approve")
    from hmdnet.pipeline.champion import approve

    print(approve(_model_name(name), version))


@app.command()
def rollback(
    canary: bool = typer.Option(False, "--canary", help="Withdraw the version on trial, and leave the champion."),
    name: Optional[str] = _NAME,
) -> None:
    """Go back to the champion before this one."""
    _require_pipeline("rollback")
    from hmdnet.pipeline.champion import roll_back

    print(roll_back(_model_name(name), canary))


@app.command()
def restore(version: int = typer.Argument(min=1), name: Optional[str] = _NAME) -> None:
    """Check out the commit, params, data and outputs that made a registered version."""
    _require_pipeline("restore")
    from hmdnet.cli.restore import run

    run(_model_name(name), version)


@app.command()
def up(
    mlflow_port: int = typer.Option(5000, min=1, max=65535),
    prefect_port: int = typer.Option(4200, min=1, max=65535),
    schedule: str = typer.Option("0 2 * * *", metavar="CRON", help="When to look for new data, in UTC; or never."),
) -> None:
    """Start MLflow and Prefect on loopback, and serve this workspace's flows, until Ctrl-C.

    Where MLFLOW_TRACKING_URI or PREFECT_API_URL names a server, that one is used instead.
    """
    _require_pipeline("up")
    from hmdnet.orchestration.up import up

    up(mlflow_port, prefect_port, schedule)


@app.command()
def join(
    rank: int = typer.Argument(min=1, help="This host's number. The one that runs the pipeline is 0."),
    hosts: int = typer.Option(2, min=2, help="As training.hosts in params.yaml."),
    processes: int = typer.Option(1, min=1, help="As training.processes in params.yaml."),
    folder: Path = typer.Option(Path("build/join"), help="Where to keep the pictures that this host is sent."),
) -> None:
    """Help the host at MASTER_ADDR with each training that it starts, until Ctrl-C."""
    _require_pipeline("join")
    from hmdnet.cli.join import run

    run(rank, hosts, processes, folder)


def _model(given: Optional[str]) -> str:
    if given is None and Path("build/bundle").is_dir():
        print("note: using the ready model. For this workspace's own, add --model build/bundle", file=sys.stderr)
    return "ready" if given is None else given


def _model_name(given: Optional[str]) -> str:
    from hmdnet.model_name import model_name

    return model_name(given, has_pipeline=bool(find_spec("dvc")))


def _require_pipeline(command: str) -> None:
    # On an older Python, pip installs the extra without complaint and without its packages.
    if sys.version_info < (3, 14):
        raise HmdnetError(f"`hmdnet {command}` needs Python 3.14, and this is {sys.version.split()[0]}.")
    if not all(map(find_spec, ("dvc", "lxml", "mlflow", "prefect", "torch"))):
        raise HmdnetError(f"`hmdnet {command}` needs the pipeline extra. In a checkout, run: pip install '.[pipeline]'")


def main() -> None:
    # A bad video or stream gets our own message. Theirs may quote a camera's password.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    with exit_on_error():
        app()
