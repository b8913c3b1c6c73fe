"""`hmdnet init`."""

import shlex
import sys
from pathlib import Path

from hmdnet.cli.dataset_options import inside
from hmdnet.data.reader import Format
from hmdnet.data.settings import DataSettings
from hmdnet.pipeline import paths
from hmdnet.pipeline.workspace import create_workspace


def run(folder: Path, data: Path | None, preset: str | None, label_format: Format, labels: list[Path]) -> None:
    settings = DataSettings(data, format=label_format, labels=inside(data, labels)) if data else None
    source = create_workspace(folder, settings, preset)
    dataset = "the synthetic sample" if source == paths.SYNTHETIC else source
    print(f"Made a workspace in {folder}, for {dataset}. Its settings are in params.yaml. Next:\n")
    # DVC starts each stage with the `python` on PATH, which must be this one.
    activate = Path(sys.executable).with_name("activate")
    if activate.exists():
        print(f"  source {shlex.quote(str(activate))}")
    print(f"  cd {shlex.quote(str(folder))}")
    if source != paths.SYNTHETIC and not data:
        print(f"  cp -r YOUR_DATASET {source} && dvc add {source}  # or: dvc import URL PATH -o {source}")
    print("  dvc repro")
