"""The bundle of a registered model version."""

from __future__ import annotations

from hmdnet.errors import HmdnetError
from hmdnet.registry.address import BUNDLE_FOLDER, BUNDLE_TAG, CHAMPION, ModelUri, Version
from hmdnet.registry.current import open_registry
from hmdnet.registry.local import Database
from hmdnet.registry.versions import Versions
from hmdnet.runtime.bundle import Bundle

_CHECK = "MLflow lists the versions and aliases under Models."


def load_registered(model: str) -> Bundle:
    uri, registry = ModelUri.parse(model), open_registry()
    version = registry.resolve(uri)
    if version is None:
        advice = "A model is the champion only once it has passed the gate; until then, use its folder, build/bundle."
        raise HmdnetError(f"{uri} is not in {registry}. {advice if uri.alias == CHAMPION else _CHECK}")
    return read_version(registry, version)


def read_version(registry: Versions | Database, version: Version) -> Bundle:
    """Files in a registry can be overwritten, so they are held against the hash in the version's tags."""
    if BUNDLE_TAG not in version.tags:
        raise HmdnetError(f"{version} was not registered by hmdnet: it has no {BUNDLE_TAG} tag")
    return Bundle.read(
        lambda name: registry.read(version, f"{BUNDLE_FOLDER}/{name}"), str(version), version.tags[BUNDLE_TAG]
    )
