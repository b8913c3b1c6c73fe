"""Delivering events, at least once each."""

from __future__ import annotations

import base64

import requests

from hmdnet.edge.camera import Camera
from hmdnet.errors import HmdnetError
from hmdnet.roadside.event import Event
from hmdnet.roadside.outbox import Outbox

_TIMEOUT_SECONDS = (5, 30)  # to connect, and between two bytes
_MOST_FAILURES = 3  # in one round


class Webhook:
    """No message quotes its address, which may hold a secret."""

    def __init__(self, camera: Camera, outbox: Outbox) -> None:
        self._url, self._outbox = str(camera.webhook), outbox
        self._authority = str(camera.webhook_ca_file.expanduser()) if camera.webhook_ca_file else True
        self._headers = {"Authorization": f"Bearer {camera.webhook_token}"} if camera.webhook_token else {}

    def deliver(self) -> None:
        """All that is due. What fails goes to the back, as the fault may be that one event's."""
        failures: list[Exception] = []
        with requests.Session() as session:
            for stem in self._outbox.due():
                try:
                    if stored := self._outbox.read(stem):
                        self._post(session, *stored)
                        self._outbox.mark_delivered(stem)
                except (HmdnetError, OSError) as error:
                    self._outbox.postpone(stem)
                    failures.append(error)
                    if len(failures) == _MOST_FAILURES:
                        break
        if failures:
            raise failures[0]

    def _post(self, session: requests.Session, event: Event, snapshot: bytes | None) -> None:
        body = {**event.model_dump(mode="json"), "snapshot": snapshot and base64.b64encode(snapshot).decode()}
        try:
            with session.post(
                self._url,
                json=body,
                headers={"Idempotency-Key": event.id, **self._headers},
                timeout=_TIMEOUT_SECONDS,
                verify=self._authority,
                allow_redirects=False,  # or a login page's 200 would pass for a delivery
                stream=True,
            ) as answer:
                status = answer.status_code
        except requests.exceptions.SSLError:
            raise HmdnetError("cannot trust the webhook: check its certificate and this machine's clock") from None
        except requests.RequestException as error:
            raise HmdnetError(f"cannot reach the webhook ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise HmdnetError(f"the webhook answered {status}")
