"""The clone of a workspace in which flows and sweeps run, so that they never touch a person's files.

It has the workspace's last commit and the data as it lies there, and shares DVC's cache, the remotes and MLflow.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import networkx
from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.repo.experiments.refs import ExpRefInfo

from hmdnet.errors import HmdnetError, TransientError
from hmdnet.pipeline import paths
from hmdnet.pipeline.git import DVC, dvc, git
from hmdnet.pipeline.raw_data import pointers_of, require_in_workspace
from hmdnet.pipeline.scripts import TRY_AGAIN
from hmdnet.processes.tether import tethered


@dataclass(frozen=True)
class Clone:
    """Use it only with the turn in hand."""

    workspace: Path

    @property
    def root(self) -> Path:
        return paths.state_folder() / "clone"

    def reset(self) -> None:
        """Whatever an earlier run left, but for build/, where a training that was cut short waits to go on."""
        self.root.mkdir(exist_ok=True)
        for lock in (".git/index.lock", ".git/HEAD.lock", ".dvc/tmp/rwlock"):
            (self.root / lock).unlink(missing_ok=True)
        self._git("init", "--quiet")
        self._git("config", "user.name", "hmdnet flow")
        self._git("config", "user.email", "hmdnet@localhost")
        self._git("fetch", "--quiet", "--update-shallow", self.workspace, "HEAD")
        self._git("read-tree", "FETCH_HEAD")  # so that git compares contents: a form's edit may keep size and time
        self._git("checkout", "--quiet", "--force", "-B", "flows", "FETCH_HEAD")
        self._git("clean", "--quiet", "--force", "-d")
        self._git("clean", "--quiet", "--force", "-d", "-x", "--", paths.DATA)

        own = Config(str(self.workspace / ".dvc"))  # which makes every path in it absolute
        with Config(str(self.root / ".dvc"), validate=False).edit("local", validate=False) as config:
            config["remote"] = own.read()["remote"]
            config["core"] = {"remote": own["core"]["remote"]} if "remote" in own["core"] else {}
            cache = own["cache"].get("dir") or self.workspace / ".dvc/cache"
            config["cache"] = {"dir": str(cache), "type": "reflink,hardlink,copy"}

    def ignored_edits(self) -> list[str]:
        """The workspace's files that differ from the commit, apart from DVC's own."""
        kept_by_dvc = (f":!{paths.LOCK}", f":!{paths.DATA}")
        return git("diff", "--name-only", "HEAD", "--", ".", *kept_by_dvc, folder=self.workspace).splitlines()

    def take_data(self, source: Path) -> None:
        """A snapshot, so that pictures which arrive during the run wait for the next."""
        if source == paths.SYNTHETIC:
            return
        require_in_workspace(source)
        pointers = pointers_of(source, self.root) or pointers_of(source, self.workspace) or [Path(f"{source}.dvc")]
        for pointer in pointers:
            data = pointer.with_suffix("")
            if (self.workspace / data).exists():
                (self.root / data).parent.mkdir(parents=True, exist_ok=True)
                (self.root / pointer).unlink(missing_ok=True)  # an import's would need its origin at every step
                dvc("add", "--force", "--out", data, self.workspace / data, folder=self.root)
            elif (self.root / pointer).exists():
                self._transfer("pull", "--force", pointer)
            else:
                raise HmdnetError(f"{self.workspace} has no dataset {source}")

    def stages(self) -> list[str]:
        """As `dvc repro` orders them: as in dvc.yaml, but never before a stage that they depend on."""
        try:
            with Repo(str(self.root)) as repo:
                order = networkx.dfs_postorder_nodes(repo.index.graph)
                return [stage.name for stage in order if Path(stage.path).samefile(self.root / paths.GRAPH)]
        except DvcException as error:
            raise HmdnetError(f"{paths.GRAPH}: {error}") from None

    def run_stage(self, name: str, say: Callable[[str], None], with_earlier: bool = False) -> bool:
        """Returns whether it had to run."""
        variables = os.environ | {
            "DVC_ROOT": str(self.workspace),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
        }
        command, lines = [*DVC, "repro", *(() if with_earlier else ("--single-item",)), name], []
        with tethered(command, cwd=self.root, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
            for line in map(str.rstrip, run.stdout or ()):
                if line and not line.startswith("Use `dvc push`"):
                    lines.append(line)
                    say(line)
            status = run.wait()
        output = "\n".join(lines)
        if status:
            cause = re.search(r"^error: (.*?)^ERROR: ", output, re.MULTILINE | re.DOTALL)
            kind = TransientError if output.endswith(f"exited with {TRY_AGAIN}") else HmdnetError
            last = [name, *re.findall(r"^Running stage '(.+)'", output, re.MULTILINE)][-1]
            raise kind(f"{last}: {cause[1].strip() if cause else ''.join(lines[-1:])}")
        return f"Running stage '{name}'" in output

    def save_experiment(self, name: str) -> None:
        """In the workspace's repository."""
        self._git("read-tree", "HEAD")
        self._git("add", "--all")
        # `dvc exp save` would make the same commit, but first contacts the origin of every imported dataset.
        baseline, tree = self._git("rev-parse", "HEAD"), self._git("write-tree")
        experiment = self._git("commit-tree", "-p", baseline, "-m", name, tree)
        ref = str(ExpRefInfo(baseline, name))
        self._git("update-ref", ref, experiment)
        git("fetch", "--quiet", "--no-write-fetch-head", self.root, f"+{ref}:{ref}", folder=self.workspace)

    def push(self) -> bool:
        """Returns whether there is a remote to push to."""
        if has_remote := "remote" in Config(str(self.root / ".dvc"))["core"]:
            self._transfer("push", "--with-deps", paths.GRAPH)
        return has_remote

    def _transfer(self, *arguments: object) -> None:
        try:
            dvc(*arguments, folder=self.root)
        except HmdnetError as error:
            lost_contact = re.search(r"could not connect|connection|timed? ?out", str(error), re.IGNORECASE)
            raise (TransientError(str(error)) if lost_contact else error) from None

    def _git(self, *arguments: object) -> str:
        return git(*arguments, folder=self.root)
