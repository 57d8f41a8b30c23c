#!/usr/bin/env bash
# Makes a Rust project with `roomcast new` in a temporary folder, runs its test, and plays it with 200 of its bots.
# server/dotnet/test-packages.sh does the same in C#.
set -euo pipefail
cd "$(dirname "$0")/.."
# The binary that the tests built will do, and `cargo build` would compile it again with other features.
cargo test --locked --no-run --test binary
# The project shares the dependencies that were built for examples/tag.
CARGO_TARGET_DIR=$(realpath "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR

work=$(mktemp -d)
trap 'kill "${server-}" 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"
# The project is inside another workspace, which does not list it.
echo '[workspace]' >Cargo.toml
"$CARGO_TARGET_DIR/debug/roomcast" new "Ada's 2nd game" --language rust
cd "Ada's 2nd game"
cargo test

exec {output}< <(exec cargo run --quiet -- serve --listen 127.0.0.1:0 --http 127.0.0.1:0)
server=$!
read -r -u "$output" listening
report=$(cargo run --quiet -- swarm --server "http://${listening#*http=}" --bots 200 --seconds 5 --json)
echo "$report"
grep -Eq '"joined": ?200\b' <<<"$report"
grep -Eq '"catches": ?[1-9]' <<<"$report"
