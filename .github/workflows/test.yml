name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - if: runner.os != 'Windows'
        run: make test
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          python -m pip install --editable ".[dev]" --editable plugins/timnet --editable plugins/tensor_fusion
          python -m pytest --numprocesses 2 --dist worksteal
