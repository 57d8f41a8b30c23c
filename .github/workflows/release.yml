# This workflow passes actionlint, but it has never run on GitHub.
# A tag such as v1.2.3 makes a draft release. A manual run only keeps the files, as the artifact `release`.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    name: Build for ${{ matrix.platform }}
    strategy:
      matrix:
        include:
          # A Linux program needs the glibc that it was built with, or a later one. These containers have glibc 2.28.
          - platform: linux-x64
            target: x86_64-unknown-linux-gnu
            os: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - platform: linux-arm64
            target: aarch64-unknown-linux-gnu
            os: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - { platform: win-x64, target: x86_64-pc-windows-msvc, os: windows-2025 }
          - { platform: osx-arm64, target: aarch64-apple-darwin, os: macos-15 }
          - { platform: osx-x64, target: x86_64-apple-darwin, os: macos-15 }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 45
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      # With a static C runtime, a Windows machine does not need the Visual C++ Redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      MACOSX_DEPLOYMENT_TARGET: "12.0"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install rustup in the container
        if: matrix.container
        run: |
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      # In one command, cargo would unify the features, and compile the demo games for the library too.
      - run: cargo build --release --locked --target "$TARGET" --package roomcast-native
      - run: cargo build --release --locked --target "$TARGET" --bin roomcast
      - name: Collect the library and the binary
        run: |
          built=target/$TARGET/release
          case $PLATFORM in
            linux-*) library=libroomcast_native.so binary=roomcast ;;
            osx-*) library=libroomcast_native.dylib binary=roomcast ;;
            win-*) library=roomcast_native.dll binary=roomcast.exe ;;
          esac
          mkdir -p "out/runtimes/$PLATFORM/native" out/release
          cp "$built/$library" "out/runtimes/$PLATFORM/native"
          # An artifact loses its files' permissions, and an archive keeps them.
          cp LICENSE "$built"
          tar -czf "out/release/roomcast-$PLATFORM.tar.gz" -C "$built" "$binary" LICENSE
      - uses: actions/upload-artifact@v7
        with:
          name: build-${{ matrix.platform }}
          path: out
          if-no-files-found: error

  pack:
    name: Pack
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: 8.0.x
      - uses: actions/download-artifact@v8
        with:
          pattern: build-*
          merge-multiple: true
          path: out
      - name: Pack with the .NET 8 SDK, although the runner also has later ones
        run: |
          echo '{ "sdk": { "version": "8.0.100", "rollForward": "latestFeature" } }' >global.json
          ROOMCAST_RUNTIMES=$PWD/out/runtimes dotnet pack server/dotnet --output out/release -p:ContinuousIntegrationBuild=true
      - name: Check that the tag is the version of the packages and of the Unity package
        if: github.ref_type == 'tag'
        run: |
          ls "out/release/Roomcast.Server.${GITHUB_REF_NAME#v}.nupkg"
          test "v$(jq -r .version clients/unity/package.json)" = "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: out/release
          if-no-files-found: error

  test:
    name: Test on ${{ matrix.platform }}
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, os: ubuntu-24.04 }
          - { platform: linux-arm64, os: ubuntu-24.04-arm }
          - { platform: win-x64, os: windows-2025 }
          - { platform: osx-arm64, os: macos-15 }
          - { platform: osx-x64, os: macos-15-intel }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: 8.0.x
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - name: Run the binary
        run: |
          tar -xzf "release/roomcast-$PLATFORM.tar.gz"
          ./roomcast simulate --seed 1 --runs 3
      - name: Make a game from the template, and run its test
        run: |
          echo '<configuration><packageSources><clear /><add key="release" value="release" /></packageSources></configuration>' >nuget.config
          echo '{ "sdk": { "version": "8.0.100", "rollForward": "latestFeature" } }' >global.json
          dotnet new install release/Roomcast.Templates.*.nupkg
          dotnet new roomcast -n Tag
          dotnet build Tag
          dotnet run --project Tag/Tests --no-build

  draft:
    name: Make a draft release
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
      - run: |
          sha256sum -- *.nupkg *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
