"""hmdnet installed away from its checkout. Its dependencies are gigabytes, so they are borrowed from here."""

import os
import shutil
import sys
import sysconfig

import pytest
from helpers import ROOT, run
from workspaces import ALWAYS, repro

pytestmark = pytest.mark.system


def install(requirement, folder):
    """Gives the variables of an activated environment."""
    run("uv", "venv", "--no-project", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--no-deps", "--python", folder, requirement, cwd=folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    variables = {"PATH": os.pathsep.join([f"{folder}/bin", sysconfig.get_path("scripts"), os.environ["PATH"]])}
    assert run("python", "-c", "import hmdnet; print(hmdnet.__file__)", **variables).stdout.startswith(str(packages))
    return variables


def test_init_and_repro_work_from_a_wheel_and_from_a_git_url(dataset, fresh_workspace, first_run, tmp_path):
    shutil.copytree(first_run[0] / ".dvc/cache", tmp_path / "cache")
    source = tmp_path / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test", cwd=source)
    run("uv", "build", "--wheel", "--out-dir", tmp_path, cwd=source)

    for kind, requirement in (("wheel", *tmp_path.glob("*.whl")), ("git", f"hmdnet @ git+{source.as_uri()}")):
        variables, folder = install(requirement, tmp_path / f"{kind}-env"), tmp_path / kind
        run("hmdnet", "init", folder, "--data", dataset, cwd=tmp_path, **variables)
        assert (folder / "flows/retrain.py").exists()
        shutil.copy(fresh_workspace / "params.yaml", folder)
        run("dvc", "cache", "dir", tmp_path / "cache", cwd=folder)
        run("dvc", "commit", "--force", "data/raw/tiny.dvc", cwd=folder)
        stages, output = repro(folder, **variables)
        assert stages == ALWAYS  # the cache has the others only if all of their code is the same as the checkout's
        assert "Registered as version 1" in output
