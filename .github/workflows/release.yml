name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write # for the release
  packages: write # for the image

jobs:
  release:
    name: The wheel and the image
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make check-tag
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:${TAG#v}" >> "$GITHUB_ENV"
      - run: make wheel image
      - name: Check that both run, and have the tag's version
        run: |
          test "$(.venv/bin/uv tool run --from dist/*.whl kubebus --version)" = "kubebus ${TAG#v}"
          test "$(docker run --rm "$IMAGE" --version)" = "kubebus ${TAG#v}"
      - name: Push the image, and draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          make push
          notes="The image is $IMAGE. Before you upgrade, read $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$TAG/CHANGELOG.md"
          gh release create "$TAG" dist/*.whl dist/*.tar.gz --draft --verify-tag --title "kubebus ${TAG#v}" --notes "$notes"
