# An image with the command and a shell. Build your own on it, with your jobs' programs.

FROM --platform=$BUILDPLATFORM golang:1.27 AS build
ARG TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
RUN go run ./scripts/dist -version "$VERSION" "linux/$TARGETARCH" && mkdir /out && tar -xzf dist/*.tar.gz -C /out

FROM alpine:3.22
COPY --from=build /out/shedlock /usr/local/bin/
COPY --from=build /out/LICENSE /out/THIRD-PARTY-LICENSES /usr/share/doc/shedlock/
# Jobs with a "user" need root.
USER 65534:65534
ENTRYPOINT ["shedlock"]
CMD ["schedule", "--watch", "/etc/shedlock/jobs.yaml"]
