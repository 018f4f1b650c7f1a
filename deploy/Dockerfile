# The container image. scripts/release builds it from finished binaries; by itself, it compiles them:
#
#   docker build -f deploy/Dockerfile -t rackwright:0.1.0 .
#
# docs/releases.md lists the arguments, and the stages that a --build-context can replace.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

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

FROM ${RUNTIME_IMAGE} AS fetch-helm
ARG HELM_VERSION=4.2.0
ARG HELM_SHA256=97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096
USER 0
WORKDIR /src
ADD https://get.helm.sh/helm-v${HELM_VERSION}-linux-amd64.tar.gz helm.tar.gz
RUN echo "$HELM_SHA256  helm.tar.gz" | sha256sum --check && tar -xzf helm.tar.gz --no-same-owner

FROM scratch AS helm
COPY --from=fetch-helm /src/linux-amd64/helm /

FROM scratch AS binary
COPY --from=build-binary /out/bin/ /

FROM scratch AS boot-image
COPY --from=build-boot-image /out/ /

FROM ${RUNTIME_IMAGE} AS slim
# Public certificates for BMCs, images and charts; dnsmasq for network boot; mstflint and pciutils
# for the node agent; qemu-img to convert OS images. Make it empty for a base that has them.
ARG PACKAGES="ca-certificates dnsmasq-base mstflint pciutils qemu-utils"
USER 0
RUN [ -z "$PACKAGES" ] || { apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $PACKAGES \
    && apt-get clean && rm -rf /var/lib/apt/lists/*; }
COPY --from=helm /helm /usr/local/bin/
COPY --from=binary /rackwright /rackwright-agent /usr/local/bin/
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
LABEL org.opencontainers.image.title=Rackwright org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
# Here, so that a base with the wrong libraries fails the build and not the first pod.
RUN rackwright --version && rackwright-agent --version && helm version --short && qemu-img --version
ENTRYPOINT ["/usr/local/bin/rackwright"]

FROM slim
COPY --from=boot-image / /usr/share/rackwright/boot-image/
ENV RACKWRIGHT_BOOT_IMAGE=/usr/share/rackwright/boot-image
