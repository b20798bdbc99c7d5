# The compiler runs on the builder's platform, so no architecture needs emulation.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY agent agent
COPY api api
COPY bundle bundle
COPY cmd cmd
COPY diff diff
COPY gitsource gitsource
COPY internal internal
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X github.com/plumbline-gitops/plumbline/internal/version.release=${VERSION:+v$VERSION}" \
      -o /out/plumbline ./cmd/plumbline && \
    mkdir /out/cache

FROM scratch
LABEL org.opencontainers.image.title="Plumbline" \
      org.opencontainers.image.source="https://github.com/plumbline-gitops/plumbline" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /LICENSE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build --chown=65532:65532 /out/cache /var/cache/plumbline
COPY --from=build /out/plumbline /usr/local/bin/plumbline
ENV PATH=/usr/local/bin PLUMBLINE_CACHE_DIR=/var/cache/plumbline
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/plumbline"]
