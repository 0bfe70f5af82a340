name: Checks
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, commands: make test}
          - {os: macos-latest, commands: make demo && make test}
          # Some tests use POSIX signals, limits and file names.
          - {os: windows-latest, commands: python tasks.py demo && python tasks.py test tests/test_notebooks.py tests/test_released.py -k "notebook_runs or released"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # no GPU here, so spare the CUDA libraries
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: ${{ matrix.commands }}
        shell: bash
