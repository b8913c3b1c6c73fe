"""`hmdnet rollback` and `hmdnet approve`."""

from collections.abc import Iterator
from contextlib import contextmanager

from hmdnet.pipeline.ledger import Ledger
from hmdnet.pipeline.tracking import connect
from hmdnet.registry.current import open_registry


def rollback(name: str) -> None:
    with _ledger(name) as ledger:
        withdrawn, restored = ledger.roll_back()
    print(f"The champion is {restored} again. `hmdnet approve {withdrawn.number}` would undo this.")


def approve(name: str, version: int | None) -> None:
    with _ledger(name) as ledger:
        print(f"The champion is {ledger.approve(str(version) if version else None)}.")


@contextmanager
def _ledger(name: str) -> Iterator[Ledger]:
    open_registry()  # refuses a missing database, which MLflow's client would create
    with connect() as client:
        yield Ledger(client, name)
