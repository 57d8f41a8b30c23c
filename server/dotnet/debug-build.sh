# shellcheck shell=bash
# Builds the binary and the native library for a test script, which sources this file in the repository's root.

# The same targets as for the client's tests, so that all the tests share one build.
cargo build --locked --lib --bins --example csharp-host
built=$(realpath "${CARGO_TARGET_DIR:-target}/debug")
export ROOMCAST_BINARY=$built/roomcast ROOMCAST_NATIVE_LIBRARY=$built/libroomcast_native.so
[[ $OSTYPE != darwin* ]] || ROOMCAST_NATIVE_LIBRARY=$built/libroomcast_native.dylib
