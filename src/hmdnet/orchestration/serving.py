"""Serving a workspace's flows: `python -m hmdnet.orchestration.serving NAME SCHEDULE GREETING`."""

import asyncio
import sys
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.runner import Runner
from prefect.states import Crashed
from prefect.utilities.importtools import load_script_as_module

from hmdnet.errors import HmdnetError, exit_on_error
from hmdnet.pipeline import paths
from hmdnet.registry.address import without_credentials

_POLL_SECONDS = 2


async def serve(name: str, schedule: str, greeting: str) -> None:
    # Retrains queue in the order of their triggers. A rollback has a runner of its own, so that it never waits.
    retrains, rollbacks = (Runner(limit=1, query_seconds=_POLL_SECONDS, prefetch_seconds=0) for _ in range(2))
    # Each file once. A second load gets a made-up module name, under which a run's process cannot find it.
    retrain, rollback = (load_script_as_module(f"{paths.FLOWS}/{file}") for file in ("retrain.py", "rollback.py"))
    offers = (
        (retrains, retrain.retrain, None),
        (retrains, retrain.retrain_on_new_data, schedule or None),
        (rollbacks, rollback.rollback, None),
    )
    try:
        deployments = [await runner.aadd_flow(flow, name, cron=cron) for runner, flow, cron in offers]
        async with get_client() as client:
            await _close_interrupted(client, deployments)
            for deployment in deployments:
                await _simplify_form(client, deployment)
    except httpx.HTTPStatusError as error:
        raise HmdnetError(
            without_credentials(f"Prefect answered {error.response.status_code} at {error.request.url}. ")
            + "Check PREFECT_API_URL, which ends in /api, and PREFECT_API_AUTH_STRING."
        ) from None

    print(greeting, flush=True)
    # Only one of the two hears SIGTERM.
    running = [asyncio.create_task(runner.start()) for runner in (retrains, rollbacks)]
    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
    for runner in (retrains, rollbacks):
        if runner.started and not runner.stopping:
            await runner.astop()
    await asyncio.gather(*running)


async def _close_interrupted(client: PrefectClient, deployments: list[UUID]) -> None:
    """Nothing runs these flows but this process, so a run that seems under way died with the last one."""
    under_way = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    for run in await client.read_flow_runs(
        deployment_filter=DeploymentFilter.model_validate({"id": {"any_": deployments}}),
        flow_run_filter=FlowRunFilter.model_validate(under_way),
    ):
        news = "Its machine or process went down. Run it again with the same form, and training resumes."
        await client.set_flow_run_state(run.id, Crashed(message=news), force=True)


async def _simplify_form(client: PrefectClient, deployment: UUID) -> None:
    """The UI hides the box of an `X | None` behind a tab. A plain X without a default may be left empty too."""
    schema = (await client.read_deployment(deployment)).parameter_openapi_schema or {}
    for field in schema["properties"].values():
        if field.get("anyOf", [])[1:] == [{"type": "null"}] and field.get("default") is None:
            field.update(field.pop("anyOf")[0])
            field.pop("default", None)
    schema["additionalProperties"] = False  # so that a misspelt name is refused at once
    await client.update_deployment(deployment, DeploymentUpdate(parameter_openapi_schema=schema))


if __name__ == "__main__":
    with exit_on_error():
        asyncio.run(serve(*sys.argv[1:]))
