# The schedule makes a nightly, and a tag such as v1.2.0 or v1.2.0rc1 makes that release.
#
# Set these under Settings > Secrets and variables > Actions > Variables:
#   TFPLUG_URL       where the toolkit comes from, such as git+https://example.org/toolkit.git@COMMIT
#   PUBLISH_TO       pypi, or another index's upload URL. On the index, add a trusted publisher for
#                    this file and the environment "release"
#   NIGHTLY_CHANNEL  pages, to send nightlies to GitHub Pages and not to that index. Under
#                    Settings > Pages, set the source to GitHub Actions
# Without the last two, the files are only kept with the run.
name: Release

on:
  schedule:
    - cron: "17 3 * * *"
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions: {}

concurrency: release-${{ github.ref_type == 'tag' && github.ref_name || 'nightly' }}

defaults:
  run:
    shell: bash

jobs:
  # The only job that runs the project's code or its dependencies. It can write nowhere.
  build:
    runs-on: ubuntu-latest
    # A Linux wheel may need a C library as new as the one that it was built on.
    container: quay.io/pypa/manylinux_2_28_x86_64@sha256:0c87ccb5996dab6c3b7612ee4fda7b80c4ab3c44a86c2541e4a872afdf4f131b # 2026.08.15-1
    permissions:
      contents: read
    env:
      TFPLUG_URL: ${{ vars.TFPLUG_URL }}
      PUBLISH_TO: ${{ vars.PUBLISH_TO }}
      NIGHTLY_CHANNEL: ${{ github.ref_type != 'tag' && vars.NIGHTLY_CHANNEL || '' }}
      # The first builds what does not depend on Python's version. All run the smoke test.
      PYTHONS: "3.11 3.10 3.12 3.13"
    outputs:
      channel: ${{ steps.channel.outputs.folder }}
      last-channel-commit: ${{ steps.channel.outputs.commit }}
    steps:
      - name: Check where the toolkit comes from
        run: |
          if [[ "$TFPLUG_URL" != *://* ]]; then
            echo "::error::Set the repository variable TFPLUG_URL to a git or wheel URL of" \
              "tensorflow-plugins. It is on no index, so it cannot be installed by name."
            exit 1
          fi
      - name: Check where the files go
        run: |
          if [[ ! "$PUBLISH_TO" =~ ^(pypi|https://.+)?$ || ! "$NIGHTLY_CHANNEL" =~ ^(pages)?$ ]]; then
            echo "::error::The variable PUBLISH_TO takes pypi or an upload URL," \
              "and NIGHTLY_CHANNEL takes pages."
            exit 1
          fi
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # for the tags, and the channel's branch
          persist-credentials: false
      - name: Trust the checkout
        run: |
          # In a container, it belongs to another user.
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install the toolkit
        run: |
          python3.11 -m venv "$RUNNER_TEMP/toolkit"
          pip="$RUNNER_TEMP/toolkit/bin/pip"
          "$pip" install --require-hashes --only-binary :all: -r .github/toolkit_lock.txt
          # With no index, this fails if the toolkit needs anything that the lock lacks.
          "$pip" install --no-index --no-build-isolation "tensorflow-plugins[release] @ $TFPLUG_URL"
      - name: Unpack the channel
        id: channel
        if: env.NIGHTLY_CHANNEL != ''
        run: |
          mkdir ../channel
          echo "folder=../channel" >> "$GITHUB_OUTPUT"
          if commit=$(git rev-parse --quiet --verify refs/remotes/origin/channel); then
            git archive "$commit" | tar -x -C ../channel
            echo "commit=$commit" >> "$GITHUB_OUTPUT"
          fi
      - name: Build, verify and smoke-test
        env:
          CHANNEL: ${{ steps.channel.outputs.folder }}
        run: |
          options=(--nightly)
          if [[ "$GITHUB_REF_TYPE" == tag ]]; then options=("--version=${GITHUB_REF_NAME#v}"); fi
          for version in $PYTHONS; do options+=(--python "$version"); done
          "$RUNNER_TEMP/toolkit/bin/tfplug" release "${options[@]}" ${CHANNEL:+--publish "$CHANNEL"}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: packages
          path: |
            dist/*.whl
            dist/*.tar.gz
          if-no-files-found: error
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: manifest
          path: |
            dist/*.manifest.json
            dist/SHA256SUMS
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        if: env.NIGHTLY_CHANNEL != ''
        with:
          path: ${{ steps.channel.outputs.folder }}
          include-hidden-files: true # the channel's .gitattributes

  # Whatever runs here can publish in the project's name, so it only downloads and uploads.
  index:
    needs: build
    if: vars.PUBLISH_TO != '' && needs.build.outputs.channel == ''
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: packages
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          repository-url: ${{ vars.PUBLISH_TO != 'pypi' && vars.PUBLISH_TO || '' }}

  # Pages keeps nothing between runs. The branch "channel" does, as one commit with no history.
  keep-channel:
    needs: build
    if: needs.build.outputs.channel != ''
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: github-pages
      - name: Push the channel
        env:
          GH_TOKEN: ${{ github.token }}
          LAST_COMMIT: ${{ needs.build.outputs.last-channel-commit }}
        run: |
          mkdir channel
          tar -xf artifact.tar -C channel
          # Apart from the files, so that none of them can pass for git's hooks or settings.
          export GIT_DIR="$RUNNER_TEMP/channel.git" GIT_WORK_TREE="$PWD/channel"
          git init --quiet --initial-branch=channel
          git add --all
          git -c user.name=github-actions -c user.email= commit --quiet -m "Update the channel"
          git -c credential.helper='!gh auth git-credential' push \
            --force-with-lease="channel:$LAST_COMMIT" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" channel

  pages:
    needs: keep-channel
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    permissions:
      id-token: write
      pages: write
    steps:
      - uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        id: deployment
