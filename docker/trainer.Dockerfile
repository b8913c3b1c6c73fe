# The pipeline, the flows and both servers. PyTorch's wheel brings CUDA, so the host needs only NVIDIA's driver.
#   docker build -f docker/trainer.Dockerfile -t hmdnet-trainer .
FROM python:3.14-slim-trixie

RUN apt-get update && apt-get install --yes --no-install-recommends git openssh-client \
    && rm -r /var/lib/apt/lists && pip install --no-cache-dir uv

WORKDIR /opt/hmdnet
# The dependencies are gigabytes, so they get a layer that a change of code leaves alone.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-cache --no-dev --extra pipeline --extra servers --no-install-project
COPY . .
RUN uv sync --locked --no-cache --no-dev --extra pipeline --extra servers --no-editable

RUN useradd --create-home --uid 1000 hmdnet && install -d -o hmdnet /workspace
USER hmdnet
WORKDIR /workspace
# USER names an id that has no account, as when the container runs as a workspace's owner.
ENV PATH=/opt/hmdnet/.venv/bin:$PATH USER=hmdnet \
    DO_NOT_TRACK=1 DVC_NO_ANALYTICS=1 MLFLOW_DISABLE_TELEMETRY=true PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DVC_SITE_CACHE_DIR=/tmp/dvc
CMD ["dvc", "repro"]
