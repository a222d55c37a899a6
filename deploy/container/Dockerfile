# From the project's root: docker build -f deploy/container/Dockerfile -t hone:0.2.0 .
ARG CUDA=13.0.1

FROM nvidia/cuda:${CUDA}-devel-ubuntu24.04 AS build
COPY . /hone
RUN cd /hone && .ci/install-packages make && make deb

# The runtime image has NVRTC and cuBLASLt. The container runtime brings the driver.
FROM nvidia/cuda:${CUDA}-runtime-ubuntu24.04
RUN --mount=from=build,source=/hone/build,target=/build \
    useradd --system --uid 7453 --user-group --home-dir /var/lib/hone hone \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /build/hone_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o hone -g hone /var/lib/hone /run/hone
USER 7453:7453
VOLUME /var/lib/hone
EXPOSE 7453 9453
HEALTHCHECK CMD ["hone", "devices", "--own"]
ENTRYPOINT ["honed", "--settings=/etc/hone/honed.toml", "--socket-group=7453"]
