# The agent, for JetPack 5. On the board:
#   docker build -f docker/jetson.Dockerfile -t hmdnet-jetson .
# For JetPack 6, add --build-arg L4T=r36.4.0 --build-arg CUDA_PYTHON=12.6.2.post1
ARG L4T=r35.4.1
FROM nvcr.io/nvidia/l4t-jetpack:${L4T}
ARG CUDA_PYTHON=11.8.2

RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv && rm -r /var/lib/apt/lists
COPY . /usr/src/hmdnet
# With the system's packages, so that it sees JetPack's TensorRT.
RUN python3 -m venv --system-site-packages /opt/hmdnet \
    && /opt/hmdnet/bin/pip install --no-cache-dir --upgrade pip \
    && /opt/hmdnet/bin/pip install --no-cache-dir /usr/src/hmdnet "cuda-python==${CUDA_PYTHON}"

RUN useradd --system --uid 990 --groups video --home-dir /var/lib/hmdnet --create-home hmdnet
USER hmdnet
ENV PATH=/opt/hmdnet/bin:$PATH
VOLUME /var/lib/hmdnet
CMD ["hmdnet", "agent", "--config", "/etc/hmdnet/agent.json"]
