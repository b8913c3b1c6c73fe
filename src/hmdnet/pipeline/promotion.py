"""Bringing the registry in line with the benchmark's evidence. Safe to repeat, and to run twice at once."""

from collections.abc import Callable
from dataclasses import dataclass

from hmdnet.edge.bench import Outcome
from hmdnet.edge.deployment import CHOICE_TAG, Choice, choices, precision_for
from hmdnet.edge.pack import Pack
from hmdnet.errors import HmdnetError
from hmdnet.pipeline.devices import benchmark
from hmdnet.pipeline.evidence import Verdict
from hmdnet.pipeline.gate import Rival, judge
from hmdnet.pipeline.ledger import GATE_TAG, RIVAL_TAG, WITHDRAWN_TAG, Ledger, Sources
from hmdnet.pipeline.params import Params
from hmdnet.pipeline.tracking import Run
from hmdnet.registry.address import CANARY, CHAMPION, Version
from hmdnet.registry.current import open_registry
from hmdnet.runtime.bundle import Bundle, sha256
from hmdnet.runtime.registered import read_version

_NO_COMPARISON = 100  # as gate.max_loss_to_champion, which no loss can exceed


@dataclass(frozen=True)
class Promotion:
    run: Run
    bundle: Bundle
    outcomes: dict[str, Outcome]
    params: Params
    open_pack: Callable[[], Pack]
    sources: Sources | None = None

    def decide(self) -> Verdict:
        if any(outcome.result.bundle_id != self.bundle.id for outcome in self.outcomes.values()):
            raise HmdnetError("the benchmark measured another bundle than the one exported. Run `dvc repro`.")
        ledger = Ledger(self.run.client, self.params.promote.name)
        with ledger.lock():
            version, is_new = ledger.register(self.run, self.bundle, self.sources)
            self._attach_engines(ledger, version)

        while True:
            # Measuring may take an hour, and a rollback must not wait for that. So look again under the lock.
            champion = ledger.holder(CHAMPION)
            needs_rival = (
                champion and champion.number != version.number and not self._verdict(version, champion, {}).reasons
            )
            rivals = self._measure(champion) if champion and needs_rival else {}
            with ledger.lock():
                if _number(ledger.holder(CHAMPION)) == _number(champion):
                    version = ledger.version(version.number)
                    verdict = self._record(ledger, version, self._verdict(version, champion, rivals))
                    return verdict.model_copy(update={"newly_registered": is_new})

    def _attach_engines(self, ledger: Ledger, version: Version) -> None:
        engines = {
            outcome.result.platform.engine_key(sha256(self.bundle.network(precision)), precision): engine
            for outcome in self.outcomes.values()
            for precision, engine in outcome.engines.items()
        }
        for key, engine in engines.items():
            ledger.attach_engine(version, key, engine)

    def _measure(self, champion: Version) -> dict[str, Rival]:
        """The champion as each device runs it, on today's validation pictures."""
        if self.params.gate.max_loss_to_champion >= _NO_COMPARISON:
            return {}
        try:
            bundle = read_version(open_registry(), champion)
        except HmdnetError as error:
            if error.transient:
                raise
            raise HmdnetError(
                f"cannot measure the {CHAMPION}: {error}. To go on without it, set gate.max_loss_to_champion to 100."
            ) from None
        precisions = {
            device: precision_for(champion, device, outcome.result.platform)
            for device, outcome in self.outcomes.items()
        }
        pack = self.open_pack()
        if any(outcome.result.pack_sha256 != pack.sha256 for outcome in self.outcomes.values()):
            raise HmdnetError("the validation pictures have changed since the benchmark. Run `dvc repro`.")
        asked = {device: [one] for device, one in precisions.items()}
        # Only its accuracy counts, which a second measurement would not change.
        measured = benchmark(bundle, pack, asked, self.params.benchmark, keep_answers=True)
        return {
            device: Rival(champion.number, measured[device].result.engines[one]) for device, one in precisions.items()
        }

    def _verdict(self, version: Version, champion: Version | None, rivals: dict[str, Rival]) -> Verdict:
        # A champion keeps its precisions: another would reach the fleet past the last champion, canary and approval.
        in_service = choices(version) if version.number == _number(champion) else {}
        devices = {
            device: judge(
                device,
                outcome.result,
                rivals.get(device),
                self.params.gate,
                in_service[device].precision if device in in_service else None,
            )
            for device, outcome in self.outcomes.items()
        }
        reasons = [
            f"{in_service[device].precision} fails on {device}"
            if device in in_service
            else f"no precision passes on {device}"
            for device, own in devices.items()
            if own.required and not own.precision
        ]
        if self.bundle.manifest.synthetic and champion and champion.tags.get("data.synthetic") != "true":
            reasons.append(f"it was trained on synthetic pictures, and the {CHAMPION} on real ones")
        return Verdict(
            name=version.name,
            version=version.number,
            outcome="rejected" if reasons else "champion",
            reasons=reasons,
            devices=devices,
            champion=_number(champion),
        )

    def _record(self, ledger: Ledger, version: Version, verdict: Verdict) -> Verdict:
        """Tags come before aliases, so that an agent never sees a version without its precision."""
        chosen = {
            CHOICE_TAG + device: Choice(
                platform=self.outcomes[device].result.platform, precision=own.precision
            ).model_dump_json()
            for device, own in verdict.devices.items()
            if own.precision and not verdict.reasons
        }
        if verdict.champion == version.number:
            ledger.tag(version, chosen)
            return verdict.model_copy(update={"outcome": "failing champion" if verdict.reasons else "champion"})

        judgement = {GATE_TAG: "rejected" if verdict.reasons else "passed", "gate.reasons": verdict.explain()}
        ledger.tag(version, {**chosen, RIVAL_TAG: verdict.champion or "", **judgement})
        if WITHDRAWN_TAG in version.tags:
            return verdict.model_copy(update={"outcome": "rolled back"})
        if verdict.reasons:
            if _number(ledger.holder(CANARY)) == version.number and verdict.champion:
                ledger.move(CANARY, ledger.version(verdict.champion))
            return verdict
        ledger.move(CANARY, version)
        if self.params.promote.approval:
            return verdict.model_copy(update={"outcome": "awaits approval"})
        ledger.move(CHAMPION, version)
        return verdict.model_copy(update={"champion": version.number, "replaced": verdict.champion})


def _number(version: Version | None) -> str | None:
    return version.number if version else None
