"""`hmdnet rollback` and `hmdnet approve`."""

from collections.abc import Iterator
from contextlib import contextmanager

from hmdnet.pipeline.ledger import Ledger
from hmdnet.pipeline.tracking import connect
from hmdnet.registry.address import CANARY, CHAMPION
from hmdnet.registry.current import open_registry


def rollback(name: str, canary: bool) -> None:
    with _ledger(name) as ledger:
        withdrawn, restored = ledger.withdraw_canary() if canary else ledger.roll_back()
        alias = CANARY if canary else CHAMPION
        print(f"The {alias} is {restored} again, and version {withdrawn.number} is withdrawn.")
        if (on_trial := ledger.holder(CANARY)) and on_trial.number != restored.number:
            print(f"Canary devices stay on {on_trial}. To withdraw that, run `hmdnet rollback --canary`.")


def approve(name: str, version: int | None) -> None:
    with _ledger(name) as ledger:
        print(f"The champion is {ledger.approve(str(version) if version else None)}.")


@contextmanager
def _ledger(name: str) -> Iterator[Ledger]:
    open_registry()  # refuses a missing database, which MLflow's client would create
    with connect() as client:
        yield Ledger(client, name)
