#!/usr/bin/env bash
# Makes a game with `roomcast new`, and uses it as a team without Rust does: it tests the game, plays it and edits it.
# The game, the package cache and the installed template are all in a temporary folder.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ -z ${DOTNET_ROOT-} ]] || PATH=$DOTNET_ROOT:$PATH
# shellcheck source=server/dotnet/debug-build.sh
source server/dotnet/debug-build.sh

tutorial=$(<docs/csharp-tutorial.md)
work=$(realpath "$(mktemp -d)")
clean_up() {
    local job
    for job in $(jobs -p); do kill -KILL -- "-$job" 2>/dev/null || true; done
    wait 2>/dev/null
    rm -rf "$work"
}
trap clean_up EXIT

say() { printf -- '-- %s, at %d s\n' "$1" "$SECONDS"; }

fail() {
    tail -n 30 "$work"/*.log >&2 || true
    echo "failed: $1" >&2
    exit 1
}

# start NAME COMMAND...: runs the command in a new process group. It reads what `tell NAME` writes, and writes NAME.log.
declare -A pids inputs
start() {
    local input
    mkfifo "$work/$1.in"
    exec {input}<>"$work/$1.in"
    : >"$work/$1.log"
    set -m
    "${@:2}" <&"$input" >>"$work/$1.log" 2>&1 &
    set +m
    pids[$1]=$! inputs[$1]=$input
}

tell() { echo "$2" >&"${inputs[$1]}"; }

# expect NAME PATTERN [LINE]: waits until the program has printed a match. It tells the program the line until then.
expect() {
    local deadline=$((SECONDS + 60))
    until grep -Eq "$2" "$work/$1.log"; do
        ((SECONDS < deadline)) || fail "$1 did not print '$2'"
        (($# < 3)) || tell "$1" "$3"
        sleep 0.2
    done
}

# Waits until the program has ended with success.
finish() {
    local deadline=$((SECONDS + 20))
    while kill -0 "${pids[$1]}" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "$1 did not end"
        sleep 0.1
    done
    wait "${pids[$1]}" || fail "$1 ended with the status $?"
}

url_of() { echo "http://$(grep -o 'http=[0-9.:]*' "$work/$1.log" | cut -d= -f2)"; }

# connect NAME SERVER: starts a client for that server.
connect() {
    expect "$2" 'http='
    start "$1" "$work/client/MyGame.Client" "$(url_of "$2")"
}

join() {
    connect "$@"
    expect "$1" 'you are player'
}

edit() {
    local text
    text=$(<"$1")
    [[ $text == *"$2"* ]] || fail "$1 does not contain '$2'"
    printf '%s\n' "${text/"$2"/"$3"}" >"$1"
}

# addition FILE: prints the code that the tutorial adds to that file.
addition() {
    local code=${tutorial#*"<!-- add to $1 -->"$'\n'*$'\n'}
    [[ $code != "$tutorial" ]] || fail "the tutorial adds nothing to $1"
    printf '%s' "${code%%'```'*}"
}

say 'pack, and make a game'
"$ROOMCAST_BINARY" new "$work/made/my-game"
cp -r target/dotnet/packages "$work/packages"
# The game must also work in another folder, as it does for a person who clones it.
mv "$work/made" "$work/Ada's 게임 é"

# These stand for a stranger's packages of the same name in the public registry. Reading one fails the build.
mkdir "$work/public"
for package in "$work"/packages/*; do echo 'not ours' >"$work/public/${package##*/}"; done

# From here on, nothing finds Rust, this repository, or any other source of packages.
mkdir -p "$work/bin" "$work/home" "$work/tmp"
for program in dotnet sh cut find grep mkdir mkfifo pgrep ps rm sleep tail; do
    ln -s "$(command -v "$program")" "$work/bin"
done
ln -s "$(type -P kill)" "$work/bin"
unset "${!ROOMCAST_@}" "${!NUGET_@}" "${!XDG_@}"
export PATH=$work/bin HOME=$work/home DOTNET_CLI_HOME=$work/home NUGET_PACKAGES=$work/home/packages TMPDIR=$work/tmp
export DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_CLI_UI_LANGUAGE=en
export DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true MSBUILDDISABLENODEREUSE=1 UseSharedCompilation=false
cd "$work/Ada's 게임 é"
echo '<configuration><packageSources><clear /><add key="nuget.org" value="../public" /></packageSources></configuration>' >nuget.config

say 'run its test'
cd my-game
# The template has to pass the analysers of this repository.
dotnet build --verbosity quiet -warnaserror -p:AnalysisLevel=8-recommended
dotnet run --project Tests --no-build

say 'publish it, and play it with two clients'
dotnet publish Server --configuration Debug --no-build --verbosity quiet --output "$work/server"
dotnet publish Client --configuration Debug --no-build --verbosity quiet --output "$work/client"
[[ -z $(find Client/bin "$work/client" -name '*roomcast_native*' -o -name 'Roomcast.Server.*') ]] || fail "the client contains the server's files"
serve=(serve --listen 127.0.0.1:0 --http 127.0.0.1:0)
start server "$work/server/MyGame.Server" "${serve[@]}"
join ada server
join bo server
expect ada 'player 2 entered'
tell ada 'chat 안녕, Bo'
expect bo 'player 1 says: 안녕, Bo'
tell bo 'move 3 -2'
expect ada 'player 2 runs at <3.0, 0.0, -2.0>' look
tell ada 'catch 2'
expect ada 'refused: NotAllowed'
tell ada 'move 3 -1'
expect bo 'player 1 is it at <3.0, 0.0, -1.0>' look
tell ada 'catch 2'
expect bo 'player 1 caught player 2'
expect bo 'player 1 runs .* score 1' look
expect ada 'player 2 is it' look
tell bo quit
finish bo
expect ada 'player 2 left'
tell ada quit
finish ada

say 'play it with 200 of its bots'
dotnet run --project Server --no-build -- swarm --server "$(url_of server)" --bots 200 --seconds 5 --json >"$work/swarm.log" || fail 'the swarm failed'
expect swarm '"joined": ?200\b'
expect swarm '"catches": ?[1-9]'
kill -INT "${pids[server]}"
finish server

say 'follow the tutorial'
schema=$(addition Server/game.xml)
methods=$(addition Server/TagGame.cs)
check=$(addition Tests/Program.cs)
edit Server/game.xml '</schema>' "$schema</schema>"
edit Server/TagGame.cs '    private void MakeIt' "$methods    private void MakeIt"
edit Tests/Program.cs 'Console.WriteLine(' "${check}Console.WriteLine("
dotnet run --project Tests --no-restore
# The earlier client can still play. It does not know the coins.
start grown dotnet run --project Server --no-build -- "${serve[@]}"
join earlier grown
expect earlier 'player 1 .* score 0' look
tell earlier quit
finish earlier
kill -INT -- "-${pids[grown]}"
finish grown
dotnet publish Client --configuration Debug --no-restore --verbosity quiet --output "$work/client"

# An IDE builds a Unity project's code as C# 9, with a project file like this one.
mkdir -p Unity/ProjectSettings
edit Server/Server.csproj 'Namespace="MyGame"' 'Namespace="MyGame" ClientFolder="../Unity/Assets/Protocol"'
dotnet build Server --no-restore --verbosity quiet
echo '<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net8.0</TargetFramework><LangVersion>9</LangVersion></PropertyGroup>
  <ItemGroup><Reference Include="../Client/bin/Debug/net8.0/Roomcast.dll" /></ItemGroup>
</Project>' >Unity/Assembly-CSharp.csproj
dotnet build Unity --verbosity quiet

say 'edit a hook under dotnet watch'
start watch dotnet watch --non-interactive --project Server -- "${serve[@]}"
join cy watch
expect cy 'Coin at <' look
tell cy 'chat before'
expect cy 'says: before'
edit Server/TagGame.cs 'Text = message.Text' 'Text = message.Text.ToUpperInvariant()'
expect cy 'says: AFTER' 'chat after'
! grep -q reconnecting "$work/cy.log" || fail 'the edit ended the connection'
tell cy quit
finish cy

say 'edit the schema under dotnet watch'
: >"$work/watch.log"
printf '%s\n' "$(<Server/game.xml)" >shipped.xml
edit Server/game.xml '<bool name="it"/>' '<bool name="it"/><byte name="lives"/>'
join older watch
expect older 'Coin at <' look
tell older quit
finish older
: >"$work/watch.log"
edit Server/game.xml '<schema ' '<schema version="2" oldest-version="2" '
connect outdated watch
expect outdated 'update the client'
kill -INT -- "-${pids[watch]}"
finish watch

say 'build after an edit of the schema'
edit Server/game.xml 'name="lives"' 'name="hearts"'
edit Server/TagGame.cs '_it = player;' '_it = player; Room.Set(player, Player.Hearts, 3);'
dotnet build Server --no-restore --verbosity quiet
check_schema=(dotnet run --project Server --no-build -- generate Server/game.xml --compatible-with shipped.xml)
edit Server/game.xml ' oldest-version="2"' ''
"${check_schema[@]}"
edit Server/game.xml 'name="Coin"' 'name="Gem"'
if "${check_schema[@]}" 2>"$work/breaking.log"; then fail 'a breaking change passed the check'; fi
expect breaking 'the entity .Coin. was removed or renamed'
edit Server/game.xml '<byte' '<bite'
if dotnet build Server --no-restore --verbosity quiet >"$work/mistake.log"; then fail 'a schema with a mistake was built'; fi
expect mistake '게임 é/my-game/Server/game.xml\(8,22\): error ROOMCAST: .*bite'

say 'make a game with dotnet new, and give it the name of its own class'
cd "$work"
echo '<configuration><packageSources><clear /></packageSources></configuration>' >nuget.config
dotnet nuget add source "$work/packages" --name roomcast --configfile nuget.config >/dev/null
dotnet new install "$work"/packages/Roomcast.Templates.*.nupkg >/dev/null
dotnet new roomcast -n TagGame --no-update-check
dotnet build TagGame/Server --verbosity quiet

say 'passed'
