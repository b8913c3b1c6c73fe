"""Train one of Ultralytics' models from scratch, and export it. peers.py runs this in the peers' environment."""

import json
import os
import statistics
import sys
from pathlib import Path
from time import perf_counter

import torch
from ultralytics import YOLO

EPOCHS, SIZE = 30, 320


def main() -> None:
    name, width, height = sys.argv[1:]
    data, model = str(Path("data/data.yaml").resolve()), YOLO(f"{name}.yaml")
    starts, trained, ends = [], [], []
    # By itself it would leave one core idle.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(len(os.sched_getaffinity(0))))
    for event, moments in {"train_epoch_start": starts, "train_epoch_end": trained, "fit_epoch_end": ends}.items():
        model.add_callback(f"on_{event}", lambda _, moments=moments: moments.append(perf_counter()))
    options = {"project": Path("runs").resolve(), "name": name, "exist_ok": True, "plots": False}
    result = model.train(data=data, epochs=EPOCHS, imgsz=SIZE, pretrained=False, cache="ram", device="cpu", **options)
    pictures = len(model.trainer.train_loader.dataset)

    for suffix, precision in {"": None, "-int8": 8}.items():
        calibration = {"quantize": precision, "data": data} if precision else {}
        exported = YOLO(model.trainer.best).export(format="onnx", imgsz=(int(height), int(width)), **calibration)
        Path(exported).replace(f"{name}{suffix}.onnx")
    figures = {
        "seconds": ends[EPOCHS - 1] - starts[0],
        "pictures_per_second": pictures / statistics.median(b - a for a, b in zip(starts, trained, strict=True)),
        "val_ap50": 100 * result.box.map50,
        "val_ap50_95": 100 * result.box.map,
    }
    Path(f"{name}.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
