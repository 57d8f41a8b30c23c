#!/usr/bin/env bash
# Builds the C# client and the server, and runs the client's tests on .NET and, if it is installed, on Mono.
# Arguments choose tests by a part of their names.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ -z ${DOTNET_ROOT-} ]] || PATH=$DOTNET_ROOT:$PATH

cargo build --locked --lib --bins --example csharp-host
dotnet build clients/dotnet/Tests --verbosity quiet --nologo --disable-build-servers

tests=target/dotnet/bin/Roomcast.Tests/debug/Roomcast.Tests.dll
export ROOMCAST_CSHARP_HOST=${CARGO_TARGET_DIR:-target}/debug/examples/csharp-host
echo '.NET:'
dotnet "$tests" "$@"
if command -v mono >/dev/null; then
    echo 'Mono:'
    mono "$tests" "$@"
else
    echo 'skipped: Mono is not installed'
fi
