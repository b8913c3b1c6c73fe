"""What made a model version: a commit, and the files that name its params, data and outputs.

Those files are rarely committed yet when a version is registered, so the version's run keeps a copy of them.
"""

import json
import tempfile
from pathlib import Path

from mlflow import MlflowClient
from pydantic import field_validator

from hmdnet.errors import HmdnetError
from hmdnet.pipeline import paths
from hmdnet.pipeline.git import COMMIT_TAG, dvc, git, git_tags
from hmdnet.pipeline.raw_data import pointers_of
from hmdnet.runtime.bundle import verified
from hmdnet.runtime.documents import Document
from hmdnet.text import read_text
from hmdnet.yaml_file import read_yaml

ORIGIN_FILE = "origin.json"
ORIGIN_TAG = "origin.sha256"
_OWN_FILES = (paths.PARAMS, paths.LOCK, paths.SPLIT_RECORD)


class Origin(Document):
    commit: str | None
    files: dict[Path, str]

    @field_validator("commit")
    @classmethod
    def _is_a_hash(cls, commit: str | None) -> str | None:
        if commit is not None and not commit.isalnum():
            raise ValueError("it is not a commit's hash")
        return commit

    @field_validator("files")
    @classmethod
    def _holds_no_code(cls, files: dict[Path, str]) -> dict[Path, str]:
        for path in files:
            is_pointer = path.suffix == ".dvc" and paths.RAW_DATA in path.parents and ".." not in path.parts
            if path not in _OWN_FILES and not is_pointer:
                raise ValueError(f"{path} is neither params, a lock file, a split nor a pointer to data")
        return files

    @classmethod
    def capture(cls, datasets: list[Path]) -> Origin:
        pointers = [pointer for dataset in datasets for pointer in pointers_of(dataset)]
        ingested = {dep["path"]: dep["md5"] for dep in read_yaml(paths.LOCK)["stages"]["ingest"]["deps"]}
        for pointer in pointers:
            noted = read_yaml(pointer)["outs"][0].get("md5")
            if ingested.get(pointer.with_suffix("").as_posix(), noted) != noted:
                raise HmdnetError(f"{pointer} names other data than ingest read. Run `dvc repro` again.")
        files = {path: read_text(path) for path in (*_OWN_FILES, *pointers) if path.exists()}
        return cls(commit=git_tags().get(COMMIT_TAG), files=files)

    @classmethod
    def fetch(cls, client: MlflowClient, name: str, number: str) -> Origin:
        version, what = client.get_model_version(name, number), f"the origin of version {number} of {name}"
        if ORIGIN_TAG not in version.tags:
            raise HmdnetError(f"{what} is not known: it has no {ORIGIN_TAG} tag")
        with tempfile.TemporaryDirectory() as scratch:
            data = Path(client.download_artifacts(str(version.run_id), ORIGIN_FILE, scratch)).read_bytes()
        return cls.parse(verified(data, version.tags[ORIGIN_TAG], what), what)

    @property
    def pointers(self) -> list[Path]:
        return [path for path in self.files if path not in _OWN_FILES]

    def _unsaved_data(self) -> list[str]:
        """Pictures and labels that exist nowhere else."""
        datasets = [pointer.with_suffix("") for pointer in self.pointers if pointer.with_suffix("").exists()]
        untracked = [str(dataset) for dataset in datasets if not pointers_of(dataset)]
        changes = json.loads(dvc("data", "status", "--granular", "--json")).get("uncommitted", {})
        changed = (
            name
            for kind in ("added", "modified", "unknown")
            for name in changes.get(kind, [])
            if not name.endswith("/")
        )
        return untracked + [name for name in changed if any(map(Path(name).is_relative_to, datasets))][:10]

    def check_out(self) -> None:
        """Put the current folder's files as they were. It must hold nothing that this would overwrite."""
        edits = git("status", "--porcelain", "-uno") or git("ls-files", "--others", "--", *self.files)
        if edits := edits or "\n".join(self._unsaved_data()):
            raise HmdnetError(f"commit these changes first, data with `dvc add`, or use a fresh clone:\n{edits}")
        if self.commit:
            if not git("rev-parse", "--verify", "--quiet", f"{self.commit}^{{commit}}", check=False):
                raise HmdnetError(f"this clone lacks commit {self.commit}. Push it from where the model was trained.")
            todays_config = read_text(paths.DVC_CONFIG)
            git("checkout", "--quiet", "--detach", self.commit)
            if not dvc("remote", "list"):  # the version is older than the team's remote
                paths.DVC_CONFIG.write_text(todays_config, encoding="utf-8")
        for path, text in self.files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
