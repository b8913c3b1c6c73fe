"""The services of docker/compose.yaml without Docker: its own commands and variables, on free ports of loopback."""

import json
import os
import pwd
import random
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import requests
from helpers import ROOT, background, run, wait_for

FILE = ROOT / "docker/compose.yaml"
SECRETS = sorted(set(re.findall(r"\$\{(\w+):\?", FILE.read_text())))
_GRPC = 10_000  # SeaweedFS also listens this far above each of its ports


def resolved(**variables):
    command = ("docker-compose", "--env-file", os.devnull, "--file", FILE, "--profile", "trainer", "config")
    made = {name: secrets.token_hex(16) for name in SECRETS}
    return json.loads(run(*command, "--format", "json", **made | variables).stdout)


class Stack:
    def __init__(self, folder):
        self.folder, self.config = folder, resolved()
        free = filter(_is_free, random.sample(range(12_000, 22_000), 100))
        self.ports = dict(zip(("5432", "9333", "8080", "8888", "8333", "5000", "4200"), map(str, free), strict=False))

    def command(self, service):
        return [self._local(word, service) for word in self.config["services"][service]["command"]]

    def variables(self, service):
        given = self.config["services"][service]["environment"]
        return {name: self._local(value, service) for name, value in given.items()}

    def url(self, port):
        return f"http://127.0.0.1:{self.ports[str(port)]}"

    def _local(self, text, service):
        text = re.sub(r"(?<=[/@])(postgres|s3|mlflow|prefect)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"(?<=[:=])\d{4}\b", lambda port: self.ports.get(port[0], port[0]), text)
        return re.sub(r"/data$|^/workspace", str(self.folder / service), text).replace("/opt/hmdnet", str(ROOT))

    @contextmanager
    def service(self, name, program=()):
        (self.folder / name).mkdir(exist_ok=True)
        log = self.folder / f"{name}.log"
        with background(*program, *self.command(name), cwd=self.folder / name, log=log, **self.variables(name)) as own:

            def answers(url):
                assert own.poll() is None, log.read_text()
                with suppress(requests.RequestException):
                    return requests.get(url, timeout=5).ok

            yield lambda url: wait_for(lambda: answers(url), 180)

    @contextmanager
    def postgres(self):
        """What the image's entry point does. PostgreSQL refuses to run as root."""
        variables, port = self.variables("postgres"), self.ports["5432"]
        user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        with tempfile.TemporaryDirectory() as scratch:
            password = Path(scratch, "password")
            password.write_text(variables["POSTGRES_PASSWORD"])
            shutil.chown(scratch, user or os.geteuid())
            options = {"user": user, "cwd": scratch, "env": os.environ | {"PGDATA": f"{scratch}/data"}}
            account = f"--username={variables['POSTGRES_USER']}"
            initdb = ["initdb", account, f"--pwfile={password}", variables["POSTGRES_INITDB_ARGS"], "--no-sync"]
            subprocess.run(initdb, check=True, **options)
            with subprocess.Popen([*self.command("postgres"), "-k", scratch], **options) as server:
                try:
                    where = [f"--host={scratch}", f"--port={port}", account, "--dbname=postgres"]
                    wait_for(lambda: subprocess.run(["pg_isready", *where], check=False).returncode == 0)
                    script = self.config["configs"]["databases"]["content"]
                    subprocess.run(["psql", *where], input=script, text=True, check=True)
                    yield
                finally:
                    server.send_signal(2)


@contextmanager
def servers(folder):
    stack = Stack(folder)
    with ExitStack() as running:
        s3_answers = running.enter_context(stack.service("s3", program=["weed"]))
        running.enter_context(stack.postgres())
        prefect_answers = running.enter_context(stack.service("prefect"))
        s3_answers(f"{stack.url(8333)}/healthz")
        run(*stack.command("buckets"), **stack.variables("buckets"))
        running.enter_context(stack.service("mlflow"))(f"{stack.url(5000)}/health")
        prefect_answers(f"{stack.url(4200)}/api/health")
        yield stack


def _is_free(port):
    with (
        suppress(OSError),
        socket.create_server(("127.0.0.1", port)),
        socket.create_server(("127.0.0.1", port + _GRPC)),
    ):
        return True
