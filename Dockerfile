FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# After the copy, so that no cached layer keeps old time zone rules.
RUN apt-get update -qq && apt-get install -qq tzdata
RUN cargo build --locked --release --package rollgate && scripts/image-root.sh target/release/rollgate /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/rollgate"]
CMD ["controller"]
