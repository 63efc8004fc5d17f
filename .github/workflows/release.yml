# A tag such as v0.1.0 makes a draft release with one archive for each platform, and their checksums.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # Each is built on its own kind of machine: build/link.rs links statically only then.
        include:
          - { runner: ubuntu-24.04, platform: linux-x86_64 }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64 }
          - { runner: macos-15-intel, platform: macos-x86_64 }
          - { runner: macos-15, platform: macos-arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - run: cargo +stable build --release --locked
      - name: Check that the binary has the tag's version, and refuses a secret
        run: |
          test "$(target/release/drystone --version)" = "drystone ${GITHUB_REF_NAME#v}"
          target/release/drystone check 'cat README.md'
          target/release/drystone check --json 'cat .env' | grep secret.read
      - name: Pack
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          name=drystone-$GITHUB_REF_NAME-$PLATFORM
          mkdir "$name"
          cp -R target/release/drystone LICENSE README.md docs "$name"
          target/release/drystone manual > "$name/drystone.1"
          tar -czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: drystone-*.tar.gz
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum drystone-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes drystone-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
