#!/usr/bin/env bash
# benches/sign-in-flood.sh [SECONDS] [BOTS]: measures ticks while bots play, first alone and then with a flood of sign-ins
# and listings. All traffic stays on loopback. It needs Linux, curl and two idle cores. ROOMCAST names a binary to use.
# The event loop gets a core of its own, and everything else shares the other. With PIN=0, the system places the threads.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1-20} bots=${2-200}

[[ ${ROOMCAST-} ]] || cargo build --release --locked --package roomcast
roomcast=${ROOMCAST:-target/release/roomcast}
work=$(mktemp -d)
((${PIN-1} == 0)) || taskset --pid --cpu-list 1 $$ >/dev/null
trap 'jobs -p | xargs -r kill; wait; rm -r "$work"' EXIT

"$roomcast" serve --listen 127.0.0.1:0 --http 127.0.0.1:0 --auth guest --store "sqlite:$work/store.sqlite" \
    --drain-seconds 0 --log-level error >"$work/out" &
server=$!
wait_for() {
    for _ in {1..300}; do "$@" >/dev/null && return; sleep 0.1; done
    echo "gave up waiting for: $*" >&2
    return 1
}
wait_for grep -s http= "$work/out"
loop=$(grep -lx loop-0 /proc/"$server"/task/*/comm | cut -d/ -f5)
((${PIN-1} == 0)) || taskset --pid --cpu-list 0 "$loop" >/dev/null
url=http://$(grep -oP 'http=\K.*' "$work/out")

for ((n = 0; n < 200; n++)); do
    curl -sf "$url/v1/auth/guest" -d "$(printf '{"device_secret": "%032d"}' "$n")" | grep -oP '"session":"\K[^"]*'
done >"$work/sessions"

# requests ROUND: prints 2,000 requests for curl. Half create an account. They claim 250 addresses, as a proxy would report
# them, so that the limits for each address let most of them through.
requests() {
    awk -v url="$url" -v round="$1" '{ sessions[NR] = $0 } END {
        for (n = 0; n < 2000; n++) {
            if (n) print "next"
            printf "header = \"Host: game.example\"\nheader = \"X-Forwarded-For: 192.0.2.%d\"\n", int(n / 2) % 250
            print "output = /dev/null\nmax-time = 10"
            if (n % 2) {
                printf "url = %s/v1/listings\nheader = \"Authorization: Bearer %s\"\n", url, sessions[int(n / 2) % NR + 1]
                print "write-out = \"listings %{http_code}\\n\""
            } else {
                printf "url = %s/v1/auth/guest\ndata = {\"device_secret\":\"%016d-%016d\"}\n", url, round, n
                print "write-out = \"sign-ins %{http_code}\\n\""
            }
        } }' "$work/sessions"
}

flood() {
    local end=$((SECONDS + seconds)) round=0
    while ((SECONDS < end)); do
        requests $((round++)) | curl --no-progress-meter --parallel --parallel-immediate --parallel-max 64 --config -
    done >"$work/answers"
}

# measure NAME COMMAND...: prints one line about the ticks that ran during the command.
measure() {
    local before
    before=$(curl -sf "$url/metrics")
    "${@:2}"
    awk -v name="$1" 'NR == FNR { first[$1] = $2; next } { last[$1] = $2; change[$1] = $2 - first[$1] }
        /^roomcast_tick_seconds_bucket/ { buckets[++count] = $1 }
        END {
            ticks = change["roomcast_tick_seconds_count"]
            for (n = count; n > 0 && change[buckets[n]] >= 0.99 * ticks; n--) split(buckets[n], bound, "\"")
            printf "%s: %d ticks, mean %.2f ms, 99%% within %s s, %d late, longest since the start %.1f ms\n", name, ticks,
                1000 * change["roomcast_tick_seconds_sum"] / ticks, bound[2], change["roomcast_late_ticks_total"],
                1000 * last["roomcast_longest_tick_seconds"] }' <(echo "$before") <(curl -sf "$url/metrics")
}

"$roomcast" swarm --server "$url" --bots "$bots" --rooms 10 --move wander --seconds $((2 * seconds + 10)) --json >/dev/null &
swarm=$!
have_joined() { curl -sf "$url/metrics" | grep -x "roomcast_players $bots"; }
wait_for have_joined
sleep 2
measure quiet sleep "$seconds"
measure flood flood
sort "$work/answers" | uniq -c | awk '{ print $2 " with status " $3 ": " $1 }'
# The swarm fails, and so does this script, unless every bot's view is right.
wait "$swarm"
