"""Serving the pipeline's benchmark requests."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass

from hmdnet.edge.bench import Bench, Outcome
from hmdnet.edge.downloads import Downloads
from hmdnet.edge.fleet import device_experiment
from hmdnet.edge.messages import RESULT_FILE, Request, engine_file
from hmdnet.errors import HmdnetError, describe
from hmdnet.registry.rest import Server, ServerError
from hmdnet.registry.runs import RemoteRun, search_runs

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0


def fail(run: RemoteRun, reason: str) -> None:
    run.log({"state": "failed", "reason": reason[:1000]})
    run.end("FAILED")


@dataclass(frozen=True)
class Jobs:
    server: Server
    device: str
    bench: Bench
    downloads: Downloads

    def serve(self) -> None:
        """Answer every open request, oldest first."""
        experiment = device_experiment(self.server, self.device)
        for run in search_runs(self.server, [experiment], "attributes.status = 'RUNNING'"):
            state = run.tags.get("state")
            if state == "queued":
                self._answer(run)
            elif state == "claimed":
                # Trying again could crash the agent again, for ever.
                fail(run, "the agent was stopped, crashed or lost the server while measuring")
            else:
                run.end("FAILED" if state == "failed" else "FINISHED")

    def _answer(self, run: RemoteRun) -> None:
        run.log({"state": "claimed"})
        try:
            request = Request.parse(run.tags["request"], "the request")
            if self.server.now() > request.deadline:
                raise HmdnetError("the request was past its deadline when the device saw it")
            log.info("measuring bundle %s in %s", request.bundle_id[:12], ", ".join(request.precisions))
            bundle, pack = self.downloads.bundle(request), self.downloads.pack(request)
            outcome = self.bench.run(bundle, pack, request.precisions, request.seconds)
            self._deliver(run, outcome, request.deadline)
        except Exception as error:  # whatever it is, the pipeline is waiting to hear of it
            log.error("benchmark failed: %s", describe(error))
            fail(run, describe(error))

    def _deliver(self, run: RemoteRun, outcome: Outcome, deadline: float) -> None:
        """Measuring took long, so an outage is waited out."""
        while True:
            try:
                for precision, engine in outcome.engines.items():
                    run.upload(engine_file(precision), engine)
                run.upload(RESULT_FILE, outcome.result.encode())
                run.log({"state": "done", "platform": str(self.bench.platform)}, outcome.result.metrics())
                run.end()
                log.info("sent the results")
                return
            except ServerError as error:
                if not error.transient or self.server.now() > deadline:
                    raise
                time.sleep(RETRY_SECONDS)
