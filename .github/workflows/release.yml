# A tag such as v0.3.0 makes a draft release with everything that packaging/pack.py makes, and the packaged crate.
# Nothing is published to a registry. See docs/install.md.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  REPOSITORY: ${{ github.server_url }}/${{ github.repository }}

jobs:
  build:
    strategy:
      matrix:
        # Each is built on its own kind of machine: build/link.rs links statically only then.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/drystone${{ matrix.suffix }}
      # The wheels' tags in packaging/pack.py promise this version.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # So that the binary needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - name: Build, with the command that a teammate is told to type
        run: |
          DRYSTONE_INSTALL=$(packaging/install-command.sh "$REPOSITORY" "$GITHUB_REF_NAME" "$TARGET")
          export DRYSTONE_INSTALL
          cargo +stable build --release --locked --target "$TARGET"
      - name: Check that the binary has the tag's version, and refuses a secret
        run: |
          test "$("$BINARY" --version)" = "drystone ${GITHUB_REF_NAME#v}"
          "$BINARY" check 'cat README.md'
          echo API_KEY=k9Qz7Lw2Xv5Tn8Rb4Yc6 >.env
          status=0
          answer=$("$BINARY" check --json 'cat .env') || status=$?
          test "$status" = 2
          grep secret.read <<<"$answer"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: "*-*-*"
          path: ${{ runner.temp }}/binaries
      - run: rustup toolchain install stable --profile minimal
      - name: Package the crate, with the address where cargo binstall finds the archives
        run: |
          grep -q '^repository = ' Cargo.toml || sed -i "/^\[package\]$/a repository = \"$REPOSITORY\"" Cargo.toml
          cargo +stable package --locked --no-verify --allow-dirty
          install -D -m 644 -t "$RUNNER_TEMP/release" target/package/drystone-*.crate
      - name: Pack
        run: |
          python3 -m venv "$RUNNER_TEMP/python"
          "$RUNNER_TEMP/python/bin/pip" install wheel==0.48.0
          pairs=()
          for binary in "$RUNNER_TEMP"/binaries/*/*; do
              pairs+=("$(basename "$(dirname "$binary")")=$binary")
          done
          "$RUNNER_TEMP/python/bin/python" packaging/pack.py --repository "$REPOSITORY" --out "$RUNNER_TEMP/release" "${pairs[@]}"
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: ${{ runner.temp }}/release
          if-no-files-found: error

  try:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the wheel, the npm package and the archive
        run: |
          python -m pip install --no-index --find-links release --prefix wheel drystone
          platform=$(node -p 'process.platform + "-" + process.arch')
          npm install --offline --ignore-scripts --prefix npm ./release/drystone-[0-9]*.tgz ./release/drystone-"$platform"-*.tgz
          export DRYSTONE_BIN_DIR=archive
          if [ "$RUNNER_OS" = Windows ]; then
              powershell -ExecutionPolicy Bypass -File release/install.ps1 -From release
          else
              sh release/install.sh --from release
          fi
      - name: Have each prove that it refuses
        run: |
          scripts=bin
          [ "$RUNNER_OS" != Windows ] || scripts=Scripts
          for folder in "wheel/$scripts" npm/node_modules/.bin archive; do
              project=$(mktemp -d)
              git init --quiet "$project"
              (cd "$project" && "$GITHUB_WORKSPACE/$folder/drystone" init) | tee output
              tail -n 1 output | grep '^Proved: '
          done

  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
