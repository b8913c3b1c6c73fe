"""Registering a bundle, and deciding whether it becomes the champion."""

import tempfile
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from hmdnet.errors import HmdnetError
from hmdnet.pipeline.evidence import Evidence, Verdict
from hmdnet.pipeline.params import Promote
from hmdnet.pipeline.pyfunc import save_model
from hmdnet.pipeline.tracking import Run, git_tags
from hmdnet.registry.address import CHAMPION
from hmdnet.runtime.bundle import Bundle, sha256

_LOCKS = Path.home() / ".cache" / "hmdnet" / "locks"


def promote(run: Run, bundle: Bundle, evidence: Evidence, settings: Promote) -> Verdict:
    """Bring the registry in line with the evidence. Safe to repeat."""
    if evidence.bundle_id != bundle.id:
        raise HmdnetError("the benchmark measured another bundle than the one exported. Run `dvc repro`.")
    client, name = run.client, settings.name
    # MLflow has no compare-and-set, so promoters on this host take turns.
    with FileLock(_LOCKS / sha256(f"{client.tracking_uri} {name}".encode())):
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        known = client.search_model_versions(f"name = '{name}' and tags.`bundle.sha256` = '{bundle.id}'")
        version = str((known[0] if known else _register(run, name, bundle)).version)

        champion = _champion(client, name)
        reasons = objections(evidence, settings, bundle.manifest.synthetic, champion)
        outcome = {"gate": "rejected" if reasons else "passed", "gate.reasons": "; ".join(reasons)}
        for key, value in (outcome | evidence.exported.metrics()).items():
            client.set_model_version_tag(name, version, key, value)
        if not reasons:
            client.set_registered_model_alias(name, CHAMPION, version)
    holder = version if not reasons else str(champion.version) if champion else None
    return Verdict(name=name, version=version, newly_registered=not known, reasons=reasons, champion=holder)


def objections(evidence: Evidence, settings: Promote, synthetic: bool, champion: ModelVersion | None) -> list[str]:
    reasons = []
    if not evidence.exported.val.ap50 >= settings.min_ap50:
        reasons.append(f"validation AP50 is {evidence.exported.val.ap50:.2f}, below the floor of {settings.min_ap50:g}")
    if synthetic and champion and champion.tags.get("data.synthetic") != "true":
        reasons.append("it was trained on synthetic pictures, and the champion on real ones")
    return reasons


def _champion(client: MlflowClient, name: str) -> ModelVersion | None:
    version = client.get_registered_model(name).aliases.get(CHAMPION)
    return client.get_model_version(name, version) if version else None


def _register(run: Run, name: str, bundle: Bundle) -> ModelVersion:
    with tempfile.TemporaryDirectory() as scratch:
        save_model(bundle, Path(scratch, "model"))
        run.attach(Path(scratch, "model"))
    tags = {
        "bundle.sha256": bundle.id,
        "data.synthetic": str(bundle.manifest.synthetic).lower(),
        **bundle.manifest.lineage,
        **git_tags(),
    }
    source = f"{run.client.get_run(run.id).info.artifact_uri}/model"
    description = "Trained on synthetic pictures: not for real roads." if bundle.manifest.synthetic else None
    return run.client.create_model_version(name, source, run.id, tags, description=description)
