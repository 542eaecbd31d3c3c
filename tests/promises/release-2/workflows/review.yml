# Shows what a pull request does to each cluster and its apps, and checks them. It needs no age key and no cluster.
name: Review

on:
  # No `paths`: an app's files may lie anywhere in the repository.
  pull_request:

permissions:
  contents: read

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          # The base is rendered too.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install talosmith
        id: install
        env:
          # Anything that pip installs, such as git+https://github.com/OWNER/talosmith@COMMIT.
          TALOSMITH_SOURCE: ${{ vars.TALOSMITH_SOURCE }}
        run: |
          if [ -z "$TALOSMITH_SOURCE" ] && [ ! -f pyproject.toml ]; then
            echo "::error::Set the repository variable TALOSMITH_SOURCE to where pip finds talosmith, such as git+https://github.com/OWNER/talosmith@COMMIT."
            exit 2
          fi
          python -m pip install -- "${TALOSMITH_SOURCE:-.}"
          talosmith tools install helm talosctl kustomize
      - name: Show what changes
        # HEAD is the trial merge, and its first parent the base branch.
        # Exit 1 only says that there are differences.
        run: |
          status=0
          talosmith diff --all --base 'HEAD^1' --format markdown >> "$GITHUB_STEP_SUMMARY" || status=$?
          if [ "$status" -gt 1 ]; then
            exit "$status"
          fi
      - name: Look for mistakes
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: talosmith check --all --format github
