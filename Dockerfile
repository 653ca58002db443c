# docs/install.md says how to run the image.
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN GOARCH=$TARGETARCH scripts/build /out/bin -trimpath && mkdir /out/empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/ /usr/bin/
COPY --from=build --chown=65532:65532 /out/empty /tmp
COPY --from=build --chown=65532:65532 /out/empty /var/lib/lethe
USER 65532:65532
# There is no VOLUME, because Docker would make one without a name, and --rm would
# delete it with the master key. Lethe refuses to start until it is given one.
ENV LETHE_DATA=/var/lib/lethe LETHE_REQUIRE_VOLUME=true LETHE_LISTEN=:7410
EXPOSE 7410
ENTRYPOINT ["/usr/bin/lethe"]
CMD ["serve"]
