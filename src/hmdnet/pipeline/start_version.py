"""The weights that `train_base.start_from` stands for. In another registry, the same number is another model."""

from hmdnet.errors import HmdnetError
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.records import Record
from hmdnet.registry.address import CHECKPOINT_TAG, ModelUri
from hmdnet.registry.current import open_registry

START_TAG = "start.sha256"


def start_digest(params: Params) -> str:
    """If the registry lacks it, those taken last, so that a finished run can still move to a new server."""
    try:
        if version := open_registry().resolve(ModelUri(params.promote.name, version=str(params.train_base.start_from))):
            return version.tags.get(CHECKPOINT_TAG, "")
    except HmdnetError as error:
        if error.transient:
            raise
    last = Record.load("train_base")
    return last.tags.get(START_TAG, "") if last else ""
