#!/usr/bin/env bash
# Builds the C# server, its native library and its examples, and runs its tests.
# Arguments choose tests by a part of their names.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ -z ${DOTNET_ROOT-} ]] || PATH=$DOTNET_ROOT:$PATH
# shellcheck source=server/dotnet/debug-build.sh
source server/dotnet/debug-build.sh

dotnet build server/dotnet/Tests --verbosity quiet --nologo --disable-build-servers
dotnet target/dotnet/bin/Roomcast.Server.Tests/debug/Roomcast.Server.Tests.dll "$@"
