# docker build --build-arg VERSION=v1.2.3 -t recalc:dev .

FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /recalc ./cmd/recalc

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /recalc /usr/local/bin/
ENV PATH=/usr/local/bin
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 4003
ENTRYPOINT ["recalc"]
CMD ["serve"]
