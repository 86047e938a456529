name: Release

# GitHub sends no event for a push of more than three tags, and a release has one
# for each module. So push the root's tag alone, or start this by hand on that tag.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

jobs:
  release:
    if: github.ref_type == 'tag' && startsWith(github.ref_name, 'v')
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: 1.27.x
          cache-dependency-path: "**/go.sum"
      - run: make dist
      - name: Try the Linux archive outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          tar -xzf "$GITHUB_WORKSPACE"/dist/*_linux_amd64.tar.gz
          ./shedlock --version | grep -F "$VERSION"
          ./shedlock run --url sqlite:locks.db --name trial -- echo ran | grep ran
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build, try and push the image
        run: |
          docker buildx build --build-arg VERSION --tag trial --load .
          docker run --rm trial run --url memory: --name trial -c 'echo ran' | grep ran
          docker buildx build --build-arg VERSION --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION" --platform linux/amd64,linux/arm64 --push .
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" dist/* --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }}
