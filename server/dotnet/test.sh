#!/usr/bin/env bash
# Builds the C# server, its native library and its examples, and runs its tests.
# Arguments choose tests by a part of their names.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ -z ${DOTNET_ROOT-} ]] || PATH=$DOTNET_ROOT:$PATH

# The same targets as for the client's tests, so that the two share one build.
cargo build --locked --lib --bins --example csharp-host
built=$(realpath "${CARGO_TARGET_DIR:-target}/debug")
export ROOMCAST_BINARY=$built/roomcast ROOMCAST_NATIVE_LIBRARY=$built/libroomcast_native.so
[[ $OSTYPE != darwin* ]] || ROOMCAST_NATIVE_LIBRARY=$built/libroomcast_native.dylib

dotnet build server/dotnet/Tests --verbosity quiet --nologo --disable-build-servers
dotnet target/dotnet/bin/Roomcast.Server.Tests/debug/Roomcast.Server.Tests.dll "$@"
