#!/usr/bin/env bash
# benches/csharp.sh [ROUNDS] [SECONDS]: compares `arena` in Rust and in C#, with 501 walking bots. It needs Linux and two idle cores.
set -euo pipefail
cd "$(dirname "$0")/.."
rounds=${1-5} seconds=${2-20}

cargo build --release --locked --package roomcast --package roomcast-native
export ROOMCAST_NATIVE_LIBRARY=$PWD/target/release/libroomcast_native.so
dotnet build examples/csharp/Arena --configuration Release --verbosity quiet --nologo --disable-build-servers
log=$(mktemp)
trap 'jobs -p | xargs -r kill; rm "$log"' EXIT

# measure NAME PROGRAM: prints one line. The swarm fails, and so does this script, unless every bot's view is right.
measure() {
    taskset -c 0 "$2" serve --listen 127.0.0.1:0 --http 127.0.0.1:0 --log-level warn >"$log" &
    local server=$! url swarm before after
    until url=http://$(grep -oP 'http=\K.*' "$log"); do sleep 0.1; done
    taskset -c 1 target/release/roomcast swarm --server "$url" --bots 501 --move wander --seconds $((seconds + 6)) --json >/dev/null &
    swarm=$!
    until curl -s "$url/metrics" | grep -x 'roomcast_players 501' >/dev/null; do sleep 0.2; done
    sleep 4
    before=$(curl -s "$url/metrics")
    sleep "$seconds"
    after=$(curl -s "$url/metrics")
    wait "$swarm"
    kill -INT "$server"
    wait "$server"
    awk -v name="$1" 'NR == FNR { first[$1] = $2; next } { last[$1] = $2; change[$1] = $2 - first[$1] } END {
        printf "%s: %.2f ms of CPU a tick, longest tick %.1f ms, %d late ticks, %d MiB\n", name,
            1000 * change["process_cpu_seconds_total"] / change["roomcast_ticks_total"], 1000 * last["roomcast_longest_tick_seconds"],
            last["roomcast_late_ticks_total"], last["process_resident_memory_bytes"] / 2^20 }' <(echo "$before") <(echo "$after")
}

for ((round = 0; round < rounds; round++)); do
    measure Rust target/release/roomcast
    measure 'C#' examples/csharp/Arena/bin/Release/net8.0/Arena
done
