"""Prefect's server for this machine alone: `python -m hmdnet.orchestration.prefect_server PORT`."""

import asyncio
import sys
from dataclasses import dataclass
from http import HTTPStatus

import uvicorn
from prefect.server.api.server import create_app
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_RETRIES = 50
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class RetryWhenBusy:
    """Prefect answers 503 when two requests write to SQLite at once. Its UI would drop a submitted form on that."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        body = await Request(scope, receive).body()
        for retries_left in range(_RETRIES, -1, -1):
            if await self._answer(scope, body, receive, send, may_retry=retries_left > 0):
                return
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send, may_retry: bool) -> bool:
        unread, busy = [{"type": "http.request", "body": body}], False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or (may_retry and message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE)
            if not busy:
                await send(message)

        try:
            await self.app(dict(scope), replay, send_unless_busy)
        except Exception:  # Starlette raises the database's error again after it has answered
            if not busy:
                raise
        return not busy


if __name__ == "__main__":
    # The API can run commands, and would by itself answer any web page that points its own name at loopback.
    app = TrustedHostMiddleware(RetryWhenBusy(create_app(final=True)), ["127.0.0.1", "localhost"])
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", timeout_graceful_shutdown=2)
