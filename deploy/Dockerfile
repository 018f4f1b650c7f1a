# docker build -f deploy/Dockerfile -t rackwright:0.1.0 .
#
# --target slim                   leaves the boot image out
# --build-arg ARCHITECTURES=...   "x86_64 aarch64" adds the boot image for arm64 hosts
# --build-context boot-image=DIR  takes one that scripts/build-boot-image made
# --build-context binary=DIR      takes DIR/rackwright and DIR/rackwright-agent instead of compiling them
# --build-context helm=DIR        takes DIR/helm instead of downloading it
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS toolchain
WORKDIR /src
ENV CARGO_HOME=/cache/cargo CARGO_TARGET_DIR=/cache/target

FROM toolchain AS build-binary
ARG PROFILE=release
COPY . .
RUN --mount=type=cache,id=rackwright,target=/cache \
    cargo install --locked --path cli --bin rackwright --profile "$PROFILE" --root /out
# Static, because in systemd mode the agent copies itself to the node.
RUN --mount=type=cache,id=rackwright,target=/cache \
    RUSTFLAGS='-C target-feature=+crt-static' cargo install --locked --path agent \
    --target x86_64-unknown-linux-gnu --profile "$PROFILE" --root /out

FROM toolchain AS build-boot-image
RUN apt-get update && apt-get install -y --no-install-recommends cpio file kmod xz-utils zstd
ARG ARCHITECTURES=x86_64
RUN case "$ARCHITECTURES" in *aarch64*) rustup target add aarch64-unknown-linux-gnu \
    && apt-get update && apt-get install -y --no-install-recommends crossbuild-essential-arm64 ;; esac
COPY . .
# The lists of the cached layer above may name a kernel that the mirror has since replaced.
RUN --mount=type=cache,id=rackwright-boot-image,target=/cache \
    apt-get update && for architecture in $ARCHITECTURES; do \
      scripts/build-boot-image --architecture "$architecture" /out || exit; \
    done

FROM toolchain AS fetch-helm
ARG HELM_VERSION=4.2.0
ARG HELM_SHA256=97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096
ADD https://get.helm.sh/helm-v${HELM_VERSION}-linux-amd64.tar.gz helm.tar.gz
RUN echo "$HELM_SHA256  helm.tar.gz" | sha256sum --check && tar -xzf helm.tar.gz --no-same-owner

FROM scratch AS helm
COPY --from=fetch-helm /src/linux-amd64/helm /

FROM scratch AS binary
COPY --from=build-binary /out/bin/ /

FROM scratch AS boot-image
COPY --from=build-boot-image /out/ /

FROM ${RUNTIME_IMAGE} AS slim
# For the node agent, which sets and resets Mellanox firmware with them, and for converting OS images.
RUN apt-get update && apt-get install -y --no-install-recommends mstflint pciutils qemu-utils \
    && rm -rf /var/lib/apt/lists/*
# For BMCs, image sources and chart repositories with public certificates.
COPY --from=toolchain /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=helm /helm /usr/local/bin/
COPY --from=binary /rackwright /rackwright-agent /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/rackwright"]

FROM slim
# For deploy/dnsmasq, which serves the boot image's iPXE.
USER 0
RUN apt-get update && apt-get install -y --no-install-recommends dnsmasq-base \
    && rm -rf /var/lib/apt/lists/*
USER 65532:65532
COPY --from=boot-image / /usr/share/rackwright/boot-image/
ENV RACKWRIGHT_BOOT_IMAGE=/usr/share/rackwright/boot-image
