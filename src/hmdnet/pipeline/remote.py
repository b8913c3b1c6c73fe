"""Asking a device's agent for a benchmark, through the MLflow server."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hmdnet.edge.bench import Outcome
from hmdnet.edge.enrolment import files_experiment
from hmdnet.edge.fleet import device_experiment, status_of, status_runs
from hmdnet.edge.jobs import fail
from hmdnet.edge.messages import PACK_FILE, RESULT_FILE, DeviceResult, Request, Status, engine_file
from hmdnet.edge.pack import Pack
from hmdnet.errors import HmdnetError, TransientError
from hmdnet.registry.rest import Server, ServerError
from hmdnet.registry.runs import RemoteRun, search_runs
from hmdnet.runtime.bundle import Bundle, sha256, verified
from hmdnet.runtime.documents import Precision


@dataclass
class Question:
    """One benchmark on one device. Call `answer` until it gives one."""

    server: Server
    device: str
    backend: str
    bundle: Bundle
    pack: Pack
    precisions: list[Precision]
    timed_seconds: float
    offline_seconds: float
    timeout_seconds: float
    _run: RemoteRun | None = None
    _heartbeat: float | None = None
    _started: float = field(default_factory=time.monotonic)
    _server_seen: float = field(default_factory=time.monotonic)
    _last_heard: float = field(default_factory=time.monotonic)

    def answer(self) -> Outcome | None:
        """Raises if the device fails, falls silent or runs out of time. A short outage of the server is waited out."""
        try:
            outcome = self._look()
        except ServerError as error:
            if not error.transient or time.monotonic() - self._server_seen > self.offline_seconds:
                raise
            self._last_heard = time.monotonic()  # the device's silence cannot be told from the server's
            return None
        self._server_seen = time.monotonic()
        return outcome

    def spend(self) -> None:
        """Have the same question measured afresh next time."""
        if self._run:
            self._run.log({"key": "spent"})

    def _look(self) -> Outcome | None:
        experiment = device_experiment(self.server, self.device)
        status = status_of(status_runs(self.server, [experiment]).get(experiment))
        # Liveness is a change of the heartbeat, timed here, so that no two clocks need agree.
        if status and status.time != self._heartbeat:
            self._heartbeat, self._last_heard = status.time, time.monotonic()
        if status and not self._run:
            self._run = self._ask(experiment, status)
            self._started = self._last_heard = time.monotonic()

        if self._run:
            run = RemoteRun.fetch(self.server, self._run.id)
            if run.tags.get("state") == "done":
                return self._collect(run)
            if run.tags.get("state") == "failed" and self._run.tags["state"] == "claimed":
                self._run = None  # an earlier run's request, which was already lost when this one found it
            elif run.tags.get("state") == "failed":
                raise HmdnetError(f"it failed: {run.tags.get('reason')}")
        if time.monotonic() - self._last_heard > self.offline_seconds:
            raise self._give_up(
                f"it is offline: no heartbeat in {self.offline_seconds:g} s (benchmark.offline_seconds)", TransientError
            )
        if time.monotonic() - self._started > self.timeout_seconds:
            raise self._give_up(f"no answer in {self.timeout_seconds / 60:g} minutes (benchmark.timeout_minutes)")
        return None

    def _ask(self, experiment: str, status: Status) -> RemoteRun:
        """Asking twice is harmless: the same question of the same hardware and software finds the first request."""
        self._require_backend(status.platform.backend)
        question = self.bundle.id, self.pack.sha256, self.precisions, self.timed_seconds
        facts = *question, status.platform, status.power_mode, status.release
        key = sha256("\n".join(map(str, facts)).encode())
        for run in search_runs(self.server, [experiment], f"tags.key = '{key}' AND tags.state != 'failed'"):
            if (
                run.tags["state"] != "queued"
                or Request.parse(run.tags["request"], "a request").deadline > self.server.now()
            ):
                return run
        request = Request(
            bundle_id=self.bundle.id,
            bundle_run=self._publish("bundle", self.bundle.id, self._upload_bundle),
            pack_sha256=self.pack.sha256,
            pack_run=self._publish("validation pack", self.pack.sha256, self._upload_pack),
            pack_bytes=self.pack.path.stat().st_size,
            precisions=self.precisions,
            seconds=self.timed_seconds,
            deadline=self.server.now() + self.timeout_seconds,
        )
        tags = {"key": key, "state": "queued", "request": request.model_dump_json()}
        return RemoteRun.create(self.server, experiment, f"benchmark {self.bundle.id[:12]}", tags)

    def _publish(self, name: str, digest: str, upload: Callable[[RemoteRun], None]) -> str:
        """The id of the run that holds these files. It gets its tag last, so a cut upload is never found."""
        experiment = files_experiment(self.server)
        for run in search_runs(self.server, [experiment], f"tags.sha256 = '{digest}'"):
            return run.id
        run = RemoteRun.create(self.server, experiment, f"{name} {digest[:12]}", {})
        run.end()
        upload(run)
        run.log({"sha256": digest})
        return run.id

    def _upload_bundle(self, run: RemoteRun) -> None:
        for name, data in self.bundle.files.items():
            run.upload(name, data)

    def _upload_pack(self, run: RemoteRun) -> None:
        with self.pack.path.open("rb") as file:
            run.upload(PACK_FILE, file)

    def _collect(self, run: RemoteRun) -> Outcome:
        try:
            result = DeviceResult.parse(run.read(RESULT_FILE), "its result")
            self._require_backend(result.platform.backend)
            if (result.bundle_id, result.pack_sha256, list(result.engines)) != (
                self.bundle.id,
                self.pack.sha256,
                self.precisions,
            ):
                raise HmdnetError("its result answers another request")
            engines = {
                precision: verified(run.read(engine_file(precision)), engine.engine_sha256, f"its {precision} engine")
                for precision, engine in result.engines.items()
                if engine.engine_sha256
            }
        except HmdnetError as error:
            if error.transient:
                raise
            # Or every later run would find the same bad answer.
            raise self._give_up(str(error)) from None
        return Outcome(result, engines)

    def _require_backend(self, backend: str) -> None:
        if self.backend not in ("auto", backend):
            raise HmdnetError(f"it runs {backend}, but benchmark.devices says that it must use {self.backend}")

    def _give_up(self, reason: str, kind: type[HmdnetError] = HmdnetError) -> HmdnetError:
        if self._run:
            fail(self._run, reason)
        return kind(reason)
