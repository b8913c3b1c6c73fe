"""A person's word on which version devices run. Each action returns what to tell them."""

from collections.abc import Iterator
from contextlib import contextmanager

from hmdnet.errors import HmdnetError
from hmdnet.pipeline.ledger import Ledger
from hmdnet.pipeline.tracking import connect
from hmdnet.registry.address import CANARY, CHAMPION
from hmdnet.registry.current import open_registry, require_reachable


def roll_back(name: str, canary: bool) -> str:
    with open_ledger(name) as ledger:
        withdrawn, restored = ledger.withdraw_canary() if canary else ledger.roll_back()
        news = f"The {CANARY if canary else CHAMPION} is {restored} again, and version {withdrawn.number} is withdrawn."
        if (on_trial := ledger.holder(CANARY)) and on_trial.number != restored.number:
            news += f"\nCanary devices stay on {on_trial}. To withdraw that, run `hmdnet rollback --canary`."
        return news


def approve(name: str, version: int | None) -> str:
    with open_ledger(name) as ledger:
        return f"The champion is {ledger.approve(str(version) if version else None)}."


@contextmanager
def open_ledger(name: str) -> Iterator[Ledger]:
    open_registry()  # refuses a missing database, which MLflow's client would create
    require_reachable()
    with connect() as client:
        if not client.search_registered_models(f"name = '{name}'"):
            raise HmdnetError(f"no model named {name} has been registered yet")
        yield Ledger(client, name)
