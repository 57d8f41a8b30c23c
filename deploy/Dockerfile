# From the repository's root: docker build -f deploy/Dockerfile -t roomcast .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin roomcast

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/roomcast /usr/local/bin/roomcast
# A game that saves keeps its SQLite file here. Mount a volume on this folder, or set ROOMCAST_STORE.
WORKDIR /home/nonroot
# To start, the server also needs a public address (or --agones), and a secret file (or --open).
ENV ROOMCAST_LISTEN=0.0.0.0:7777 ROOMCAST_HTTP=0.0.0.0:7780 ROOMCAST_LOG_FORMAT=json
EXPOSE 7777/udp 7780/tcp
ENTRYPOINT ["/usr/local/bin/roomcast"]
CMD ["serve"]
