"""Prefect's server for this machine alone: `python -m hmdnet.orchestration.prefect_server PORT`.

Its API can run commands. `prefect server start` would answer any web page that points its own name at loopback.
"""

import sys

import uvicorn
from prefect.server.api.server import create_app
from starlette.middleware.trustedhost import TrustedHostMiddleware

if __name__ == "__main__":
    app = TrustedHostMiddleware(create_app(final=True), ["127.0.0.1", "localhost"])
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", timeout_graceful_shutdown=2)
