# Copy to .github/workflows/ to fail a pull request that makes plabatch slower.
name: Performance gate
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge commit, and the base branch as its first parent
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go run ./bench/gate HEAD^1
