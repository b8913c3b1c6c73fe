from typing import Any

from prefect import State, flow
from prefect.states import Completed, Failed

from hmdnet.errors import HmdnetError
from hmdnet.model_name import model_name
from hmdnet.pipeline.champion import roll_back


@flow
def rollback(canary: bool = False) -> State[Any]:
    """Go back to the champion before this one.

    Args:
        canary: Withdraw the version on trial instead, and leave the champion.
    """
    # Never retried: had the first try got through, a second would go back one version more.
    try:
        return Completed(message=roll_back(model_name(None, has_pipeline=True), canary))
    except HmdnetError as error:
        return Failed(message=str(error))
