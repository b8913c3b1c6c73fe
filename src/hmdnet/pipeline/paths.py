"""Where things are in a workspace, relative to its root. dvc.yaml names the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
STAGES = Path("stages")
RAW_DATA = Path("data/raw")

BUILD = Path("build")
CODE = BUILD / "code"
LOGS = BUILD / "logs"
OPEN_PASS = BUILD / "open-pass"
SYNTHETIC = BUILD / "synthetic"
STORE = BUILD / "store"
BASE = BUILD / "base.safetensors"
PLAN = BUILD / "plan.json"
SPARSE = BUILD / "sparse.safetensors"
PRUNED = BUILD / "pruned.safetensors"
FINETUNED = BUILD / "finetuned.safetensors"
BUNDLE = BUILD / "bundle"
COMPARISON = BUILD / "comparison.json"
DEVICES = BUILD / "devices"
TIMING_CACHE = BUILD / "timing.cache"
VERDICT = BUILD / "verdict.json"
REPORT = BUILD / "report.txt"
