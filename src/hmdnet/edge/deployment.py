"""What a model version's tags say that each kind of device should run. No agent can write these tags."""

from __future__ import annotations

from hmdnet.registry.address import Version
from hmdnet.runtime.documents import Document, Precision
from hmdnet.runtime.platforms import Platform

CHOICE_TAG = "device."  # followed by a bench device's name
ENGINE_TAG = "engine."  # followed by an engine's key; its value is the engine's sha256


class Choice(Document):
    """The precision that the gate chose for a bench device."""

    platform: Platform
    precision: Precision


def engine_path(engine_sha256: str) -> str:
    """Among the version's artifacts. Named by content, so a rebuilt engine never overwrites one being pulled."""
    return f"engines/{engine_sha256}.plan"


def choices(version: Version) -> dict[str, Choice]:
    """By bench device."""
    return {
        tag[len(CHOICE_TAG) :]: Choice.parse(value, f"{version}: tag {tag}")
        for tag, value in sorted(version.tags.items())
        if tag.startswith(CHOICE_TAG)
    }


def precision_for(version: Version, device: str, platform: Platform) -> Precision:
    """As chosen for this device, or else for the likest one with the same module. Without evidence, FP32."""
    alike = {name: choice for name, choice in choices(version).items() if choice.platform.is_like(platform)}
    if not alike:
        return "fp32"
    return alike[max(alike, key=lambda name: (name == device, alike[name].platform == platform))].precision
