name: test
on: [push, pull_request]
permissions:
  contents: read
env:
  # PyPI's torch brings about 3 GB of CUDA libraries into each environment that a test builds.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-bounds, test-installs]
    runs-on: ubuntu-latest  # it comes with Chromium
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make ${{ matrix.target }}
