# One image for all the services: `docker run IMAGE run watcher`. Building it needs Docker 25 or later.
FROM python:3.11.14-slim-bookworm AS base

# The helm-template worker runs helm, and kubectl for a profile's patches.
FROM scratch AS downloads-amd64
ADD --checksum=sha256:02ce9722d541238f81459938b84cf47df2fdf1187493b4bfb2346754d82a4700 \
    https://get.helm.sh/helm-v4.1.3-linux-amd64.tar.gz /helm.tar.gz
ADD --checksum=sha256:ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212 \
    https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl /kubectl

FROM scratch AS downloads-arm64
ADD --checksum=sha256:5db45e027cc8de4677ec869e5d803fc7631b0bab1c1eb62ac603a62d22359a43 \
    https://get.helm.sh/helm-v4.1.3-linux-arm64.tar.gz /helm.tar.gz
ADD --checksum=sha256:46913a7aa0327f6cc2e1cc2775d53c4a2af5e52f7fd8dacbfbfd098e757f19e9 \
    https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubectl /kubectl

FROM downloads-${TARGETARCH} AS downloads

FROM base AS helm
COPY --from=downloads /helm.tar.gz /
RUN mkdir /helm && tar --extract --file /helm.tar.gz --directory /helm --strip-components 1 --no-same-owner

FROM base AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/kubebus UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_DOWNLOADS=never
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --quiet uv==0.13.15
WORKDIR /src
# The dependencies are a layer of their own, which a change to the code does not rebuild.
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --frozen --no-dev --no-install-project
COPY README.md ./
COPY cli cli
COPY services services
COPY shared shared
RUN /opt/uv/bin/uv sync --frozen --no-dev --no-editable

FROM base
LABEL org.opencontainers.image.title=kubebus
# For sources in git repositories, over HTTPS or SSH.
RUN apt-get update --option=Acquire::Retries=3 \
    && apt-get install --option=Acquire::Retries=3 --yes --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/*
# The base image ships no bytecode for the standard library, and a read-only root cannot cache any.
RUN python -m compileall -q -x '/(test|tests|site-packages)/' /usr/local/lib/python3.11 \
    && useradd --uid 65532 --no-log-init --home-dir /tmp --shell /usr/sbin/nologin kubebus \
    && install --directory --owner 65532 /var/lib/kubebus
COPY --from=helm /helm /opt/helm
COPY --from=downloads --chmod=755 /kubectl /usr/local/bin/kubectl
COPY --from=build /opt/kubebus /opt/kubebus
# Only /tmp is ever written to.
ENV PATH=/opt/kubebus/bin:/opt/helm:$PATH HOME=/tmp PYTHONUNBUFFERED=1 KUBEBUS_HTTP_ADDRESS=:8080
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["kubebus"]
CMD ["--help"]
