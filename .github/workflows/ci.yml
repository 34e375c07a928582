# The tests that need only Rust, a C compiler and git. `.ci/run` has the rest.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - name: Build
        id: build
        run: cargo build --workspace --locked
      - name: Test
        run: cargo test --workspace --locked --no-fail-fast
      - name: Check zapbox's promises on this machine
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: target/debug/zapbox selftest
