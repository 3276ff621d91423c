# Real Windows and macOS, for which .ci/run has only Wine and clippy.
# It passes actionlint, and has not yet been run.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: windows, os: windows-latest, exe: .exe }
          - { name: windows-static-crt, os: windows-latest, exe: .exe, cmake: -DCMAKE_MSVC_RUNTIME_LIBRARY=MultiThreaded }
          - { name: macos, os: macos-latest }
    steps:
      - uses: actions/checkout@v4
      - name: Rust tests
        run: cargo test --locked --package relaykit --package relaykit-lab --package relaykit-cli --package relaykit-proto
      - name: C and C++ tests
        env:
          CLI: ${{ github.workspace }}/target/debug/relaykit-cli${{ matrix.exe }}
        run: |
          cmake -S . -B build -DRELAYKIT_CLI="$CLI" ${{ matrix.cmake }}
          cmake --build build --config Debug --parallel 4
          ctest --test-dir build --build-config Debug --output-on-failure --no-tests=error
      - name: Release archive
        run: scripts/release host -- ${{ matrix.cmake }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist/relaykit-*
          if-no-files-found: error
