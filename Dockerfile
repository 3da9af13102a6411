# Targets: cpu (the default), cuda and train. docs/deployment.md describes them.
ARG PYTHON=python:3.13-slim

FROM ${PYTHON} AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source

FROM ${PYTHON} AS base
RUN useradd --uid 1000 persona && mkdir -m 1777 /downloads
ENV HF_HOME=/downloads
# With HOME and USER set, the images also run as a user that /etc/passwd does not list.
ENV HOME=/tmp USER=persona PYTHONUNBUFFERED=1 \
    PIP_CACHE_DIR=/var/cache/pip PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
# ONNX Runtime would otherwise send usage events to its makers.
ENV ORT_DISABLE_TELEMETRY=1

FROM base AS train
RUN --mount=from=wheel,source=/wheels,target=/wheels --mount=type=cache,target=/var/cache/pip \
    pip install "$(echo /wheels/*.whl)[train]"
WORKDIR /job
USER 1000
ENTRYPOINT ["persona"]
CMD ["--help"]

FROM base AS server
# The container's own loopback is out of reach. Whoever publishes the port decides who may connect.
ENV PERSONA_HOST=0.0.0.0 PERSONA_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=600s CMD ["python", "-S", "-c", \
    "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PERSONA_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["persona"]
CMD ["serve"]

# CUDA 13 and cuDNN 9 arrive as wheels that both runtimes share, so the host supplies only the driver.
FROM server AS cuda
RUN --mount=from=wheel,source=/wheels,target=/wheels --mount=type=cache,target=/var/cache/pip \
    pip install "$(echo /wheels/*.whl)[cuda,torch]"
ENV PERSONA_DEVICE=cuda
USER 1000

FROM server AS cpu
RUN --mount=from=wheel,source=/wheels,target=/wheels --mount=type=cache,target=/var/cache/pip \
    pip install /wheels/*.whl
USER 1000
