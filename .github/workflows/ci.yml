name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Get what the container and browser tests need
        run: |
          docker pull --quiet python:3.12-slim
          command -v chromium
      - run: make lint
      - run: make test
      - run: make test-packages

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: docker pull --quiet python:3.12-slim
      - run: make test-lowest

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-latest
            tests: tests
          # Many of the other tests need POSIX signals, modes or shells.
          - os: windows-latest
            tests: tests/test_public_api.py tests/test_pytest_plugin.py tests/cli/test_globs.py tests/cli/test_crash.py
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install --quiet --requirement requirements-dev.txt --editable .
      - run: python -m pytest -n auto -m "not (container or browser or packages)" ${{ matrix.tests }}

  action:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          files: memos_eval.xml
          args: --target demo --no-model ${{ runner.os == 'Windows' && '--no-docker' || '' }}
