import os
import shutil
import sys
from pathlib import Path

import fake_nvidia
import pytest
import torch
from fleet_site import Site
from helpers import SHARED, commit, run, server_with_accounts
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright
from small_datasets import store_of
from workspaces import copy_workspace, repro

from hmdnet.data.synthetic import write_synthetic
from hmdnet.edge.pack import Pack, write_pack
from hmdnet.export.packing import make_bundle
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.network import Network
from hmdnet.pipeline.params import edit_params
from hmdnet.pipeline.tracking import connect
from hmdnet.runtime.files import file_sha256
from hmdnet.training.anchors import fit_anchors
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import train
from hmdnet.training.recipe import Recipe

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# The suite must neither reach the network nor log to a developer's own server.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for variable in [name for name in os.environ if name.startswith(("MLFLOW_TRACKING_", "PREFECT_", "DVC_ROOT"))]:
    del os.environ[variable]


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data in ../shared is not here")
    return SHARED


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "tiny"
    write_synthetic(folder, train=32, val=12, test=12)
    return folder


@pytest.fixture(scope="session")
def store(dataset, tmp_path_factory):
    """The tiny dataset with its three classes, validated on its training pictures, which are quick to learn."""
    store = store_of(dataset, tmp_path_factory.mktemp("store"), size=192)
    store.splits["val"] = store.splits["train"]
    return store


@pytest.fixture(scope="session")
def trained(store):
    torch.manual_seed(0)
    model = Network("hmdnet", len(store.classes), fit_anchors(store.splits["train"]))
    model = train(model, store, Recipe(epochs=50, learning_rate=4e-3, batch_size=8), Hardware.choose("cpu"))
    return Checkpoint(model, store.classes, store.input_wh)


@pytest.fixture(scope="session")
def bundle(trained, store):
    return make_bundle(trained, store, merged_classes=False, lineage={})[0]


@pytest.fixture(scope="session")
def bundle_folder(bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    bundle.save(folder)
    return folder


@pytest.fixture(scope="session")
def picture(dataset, store):
    """A training picture with markers in it."""
    split = store.splits["train"]
    return dataset / max(zip(split.names, split.labels, strict=True), key=lambda pair: len(pair[1]))[0]


@pytest.fixture(scope="session")
def fresh_workspace(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh") / "work space"
    run("hmdnet", "init", folder, "--data", dataset)
    edit_params(
        folder / "params.yaml",
        {
            "data.size": 128,
            "data.one_class": True,
            "training.device": "cpu",
            "train_base.backbone": "none",
            "train_base.epochs": 3,
            "train_sparse.epochs": 2,
            "finetune.epochs": 2,
            "benchmark.precisions": ["fp32"],
            "benchmark.timed_seconds": 0,
            "gate.min_ap50": 0,
            "gate.max_false_alarms": 1,
            "gate.max_p95_ms": 10_000,
        },
    )
    commit(folder)
    return folder


@pytest.fixture
def workspace(fresh_workspace, tmp_path, monkeypatch):
    """A workspace in which nothing has run yet, as the current folder."""
    folder = shutil.copytree(fresh_workspace, tmp_path / fresh_workspace.name)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def first_run(fresh_workspace, tmp_path_factory):
    """A workspace after one `dvc repro`, the stages that ran, and what they printed. Work in a copy of it."""
    folder = shutil.copytree(fresh_workspace, tmp_path_factory.mktemp("repro") / fresh_workspace.name)
    return folder, *repro(folder)


@pytest.fixture
def finished(first_run, tmp_path):
    return copy_workspace(first_run[0], tmp_path)


@pytest.fixture(scope="session")
def base_install():
    """The programs of a Python 3.8 environment that has only the base install."""
    if "HMDNET_BASE_INSTALL" not in os.environ:
        pytest.skip("needs HMDNET_BASE_INSTALL, the Python 3.8 environment that .ci/run makes")
    programs = Path(os.environ["HMDNET_BASE_INSTALL"], "bin")
    assert run(programs / "python", "--version").stdout.startswith("Python 3.8.")
    return programs


@pytest.fixture(scope="session")
def device_python(request):
    """What agents run on: the Python 3.8 base install where there is one, as in CI."""
    return (
        request.getfixturevalue("base_install") / "python"
        if "HMDNET_BASE_INSTALL" in os.environ
        else Path(sys.executable)
    )


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The environment of an admin of a real MLflow server with accounts."""
    with server_with_accounts(tmp_path_factory.mktemp("server")) as variables:
        yield variables


@pytest.fixture
def site(server, tmp_path, monkeypatch):
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    with connect() as client:
        yield Site(client, tmp_path)


@pytest.fixture
def nvidia(monkeypatch):
    """Call it with a TensorRT version to put the doubles in place."""

    def install(version):
        modules = fake_nvidia.modules(version)
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        return modules["tensorrt"], modules["cuda.cudart"] or modules["cuda.bindings.runtime"]

    return install


@pytest.fixture(scope="session")
def pack(dataset, store, tmp_path_factory):
    path, split = tmp_path_factory.mktemp("pack") / "pack.zip", store.splits["val"]
    write_pack(path, store.classes, [(dataset / name).read_bytes() for name in split.names], split.labels)
    return Pack.open(path, file_sha256(path))


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.foreign = []
        page.route(lambda url: "//127.0.0.1:" not in url, lambda to: (page.foreign.append(to.request.url), to.abort()))
        expect.set_options(timeout=30_000)
        yield page
        browser.close()
