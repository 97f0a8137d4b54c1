# A tag such as v0.1.0 makes a draft release. A run started by hand only keeps the files as artifacts.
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

jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04 }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm }
          - { platform: macos-x86_64, runner: macos-15-intel }
          - { platform: macos-aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95

      # A binary needs a glibc as new as the one that it was linked with. AlmaLinux 8 has 2.28.
      - name: Build for Linux
        if: runner.os == 'Linux'
        run: |
          docker run --rm --volume "$(rustc --print sysroot):/rust:ro" --volume "$PWD:/baton" --workdir /baton \
            almalinux:8 bash -ec '
              dnf install -qy gcc
              PATH=/rust/bin:$PATH cargo build --release --locked
              target/release/baton --version'

      - name: Build for macOS
        if: runner.os == 'macOS'
        run: cargo build --release --locked
        env:
          MACOSX_DEPLOYMENT_TARGET: "11.0"

      - name: Check that the tag is the binary's version
        if: github.ref_type == 'tag'
        run: test "$(target/release/baton --version)" = "baton ${GITHUB_REF_NAME#v}"

      - name: Pack
        run: |
          mkdir dist packed
          cp target/release/baton LICENSE bot.toml.example packed
          tar -czf "dist/baton-$PLATFORM.tar.gz" -C packed baton LICENSE bot.toml.example

      - name: Build and try the image
        if: runner.os == 'Linux'
        run: |
          docker build --file scripts/Dockerfile --build-context binary=packed --tag baton .
          test "$(docker run --rm --entrypoint id baton -u)" = 1000
          docker run --detach --name gateway --read-only --tmpfs /tmp baton
          timeout 60 sh -c 'until docker logs gateway 2>&1 | grep -q "the gateway is running"; do sleep 1; done'
          docker stop gateway
          test "$(docker wait gateway)" = 0
          docker save baton | gzip >"dist/baton-image-$PLATFORM.tar.gz"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  publish:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum baton-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes baton-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
