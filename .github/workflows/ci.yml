name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    # The emulator runs were written against Debian 12's QEMU and kernel.
    container: rust:bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      # The reference tables are not ours to publish.
      - run: .ci/run --no-outside-data
