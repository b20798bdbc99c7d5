name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - run: echo "$GITHUB_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
      # The image comes first, because the charts name it.
      - run: make image VERSION="${GITHUB_REF_NAME#v}" IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
      - run: make release VERSION="${GITHUB_REF_NAME#v}"
