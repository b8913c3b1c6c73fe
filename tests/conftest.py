import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import SHARED, run
from hypothesis import settings

from hmdnet.data.reader import read_dataset
from hmdnet.data.store import Store, write_store
from hmdnet.data.synthetic import write_synthetic
from hmdnet.export.packing import make_bundle
from hmdnet.models.checkpoint import Checkpoint
from hmdnet.models.hmdnet import HmdNet
from hmdnet.pipeline.workspace import edit_params
from hmdnet.training.anchors import fit_anchors
from hmdnet.training.hardware import Hardware
from hmdnet.training.loop import Recipe, train

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# The suite must neither reach the network nor log to a developer's own server.
os.environ["HF_HUB_OFFLINE"] = "1"
for variable in [name for name in os.environ if name.startswith("MLFLOW_TRACKING_")]:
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
    folder = tmp_path_factory.mktemp("store")
    write_store(read_dataset(dataset), 192, folder)
    store = Store.open(folder)
    store.splits["val"] = store.splits["train"]
    return store


@pytest.fixture(scope="session")
def trained(store):
    torch.manual_seed(0)
    model = HmdNet(len(store.classes), fit_anchors(store.splits["train"]))
    model = train(
        model, store, Recipe(epochs=50, learning_rate=4e-3, batch_size=8), Hardware.choose("cpu"), lambda *_: None
    )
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
            "data": {"size": 128, "one_class": True},
            "training": {"device": "cpu", "batch_size": 8},
            "train_base": {"backbone": "none", "epochs": 3},
            "train_sparse": {"epochs": 2},
            "finetune": {"epochs": 2},
            "promote": {"min_ap50": 0},
        },
    )
    return folder


@pytest.fixture
def workspace(fresh_workspace, tmp_path, monkeypatch):
    """A workspace in which nothing has run yet, as the current folder."""
    folder = shutil.copytree(fresh_workspace, tmp_path / fresh_workspace.name)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def base_install():
    """The programs of a Python 3.8 environment that has only the base install."""
    if "HMDNET_BASE_INSTALL" not in os.environ:
        pytest.skip("needs HMDNET_BASE_INSTALL, the Python 3.8 environment that .ci/run makes")
    programs = Path(os.environ["HMDNET_BASE_INSTALL"], "bin")
    assert run(programs / "python", "--version").stdout.startswith("Python 3.8.")
    return programs
