name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [lint, dist, test, test-containers, test-install]
    env:
      # test-containers covers the images, and sets this for itself.
      SHEDLOCK_TEST_SOURCE: local
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade test builds an earlier commit.
      - uses: actions/setup-go@v5
        with:
          go-version: 1.27.x
          cache-dependency-path: "**/go.sum"
      - if: matrix.target == 'test'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: matrix.target == 'test'
        uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 25
      - if: matrix.target == 'test'
        run: sudo apt-get update
      - run: make ${{ matrix.target }}
