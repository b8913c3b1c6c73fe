"""Benchmarks on all the devices in params.yaml, `local` among them."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from hmdnet.edge.bench import Bench, Outcome
from hmdnet.edge.messages import MAX_PACK_BYTES
from hmdnet.edge.pack import Pack
from hmdnet.errors import HmdnetError, TransientError, printable
from hmdnet.pipeline import paths
from hmdnet.pipeline.params import Benchmark
from hmdnet.pipeline.remote import Question
from hmdnet.registry.address import LOCAL_DEVICE
from hmdnet.registry.current import open_server
from hmdnet.runtime.bundle import Bundle
from hmdnet.runtime.documents import Precision
from hmdnet.runtime.files import file_sha256
from hmdnet.runtime.platforms import Platform

_POLL_SECONDS = 1


def validation_pack() -> Pack:
    return Pack.open(paths.VALIDATION_PACK, file_sha256(paths.VALIDATION_PACK))


def benchmark(
    bundle: Bundle,
    pack: Pack,
    precisions: Mapping[str, list[Precision]],
    settings: Benchmark,
    keep_answers: bool = False,
) -> dict[str, Outcome]:
    """Measure the given precisions on each named device. Remote devices work side by side.

    Answers that a failed call left behind are reused. After a call that succeeds, they are only with `keep_answers`.
    """
    remote = [device for device in precisions if device != LOCAL_DEVICE]
    if remote and pack.path.stat().st_size > MAX_PACK_BYTES:
        raise HmdnetError(
            f"a device takes at most {MAX_PACK_BYTES >> 30} GB of validation pictures. Move some to train."
        )
    limits = settings.timed_seconds, settings.offline_seconds, settings.timeout_minutes * 60
    waiting = questions = [
        Question(open_server(), device, settings.devices[device], bundle, pack, precisions[device], *limits)
        for device in remote
    ]
    if remote:
        print(f"waiting for {', '.join(remote)} to measure bundle {bundle.id[:12]}", flush=True)
    outcomes = {}
    while waiting:
        for question in waiting:
            with _naming(question.device):
                if outcome := question.answer():
                    outcomes[question.device] = outcome
        waiting = [question for question in waiting if question.device not in outcomes]
        time.sleep(_POLL_SECONDS if waiting else 0)

    if LOCAL_DEVICE in precisions:
        with _naming(LOCAL_DEVICE):
            bench = Bench(Platform.here(settings.devices[LOCAL_DEVICE]), paths.TIMING_CACHE)
            outcomes[LOCAL_DEVICE] = bench.run(bundle, pack, precisions[LOCAL_DEVICE], settings.timed_seconds)
    for question in () if keep_answers else questions:
        question.spend()
    return {device: outcomes[device] for device in precisions}


@contextmanager
def _naming(device: str) -> Iterator[None]:
    try:
        yield
    except HmdnetError as error:
        cause = printable(str(error)).rstrip(".")
        kind = TransientError if error.transient else HmdnetError
        raise kind(f"device {device}: {cause}. Running `dvc repro` again retrains nothing.") from None
