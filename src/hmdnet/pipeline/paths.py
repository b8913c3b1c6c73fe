"""Where things are in a workspace, relative to its root. dvc.yaml names the same paths."""

from pathlib import Path

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import STATE_FOLDER, workspace_root

PARAMS = Path("params.yaml")
GRAPH = Path("dvc.yaml")
LOCK = Path("dvc.lock")
DVC_CONFIG = Path(".dvc/config")
STAGES = Path("stages")
FLOWS = Path("flows")
DATA = Path("data")
RAW_DATA = DATA / "raw"
SPLIT_RECORD = DATA / "splits.jsonl"

BUILD = Path("build")
CODE = BUILD / "code"
LOGS = BUILD / "logs"
OPEN_PASS = BUILD / "open-pass"
RESUME = BUILD / "resume"
SYNTHETIC = BUILD / "synthetic"
DECODED = BUILD / "decoded"
STORE = BUILD / "store"
DATA_REPORT = LOGS / "ingest" / "dataset.txt"
CONTACT_SHEET = LOGS / "ingest" / "contact-sheet.jpg"
VALIDATION_PACK = BUILD / "validation.zip"
BASE = BUILD / "base.safetensors"
PLAN = BUILD / "plan.json"
SPARSE = BUILD / "sparse.safetensors"
PRUNED = BUILD / "pruned.safetensors"
FINETUNED = BUILD / "finetuned.safetensors"
BUNDLE = BUILD / "bundle"
COMPARISON = BUILD / "comparison.json"
ANALYSIS = BUILD / "analysis.json"
DEVICES = BUILD / "devices"
TIMING_CACHE = BUILD / "timing.cache"
VERDICT = BUILD / "verdict.json"
REPORT = BUILD / "report.txt"
REPORT_PAGE = BUILD / "report.html"
SWEEPS = BUILD / "sweeps"


def state_folder() -> Path:
    """The person's workspace has the only one: the flows' clone and DVC's temporary copies share it."""
    return workspace_root() / STATE_FOLDER


def turn_file() -> Path:
    return state_folder() / "turn"


def require_workspace() -> Path:
    root = workspace_root()
    if not (root / GRAPH).exists():
        raise HmdnetError(f"{root}: not a workspace, as it has no {GRAPH}. Make one with `hmdnet init DIR`.")
    return root
