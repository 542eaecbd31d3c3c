# Shows what a pull request does to each cluster and its apps, and checks them. It needs no age key and no cluster.
name: Review

on:
  # No `paths`: an app's files may lie anywhere in the repository.
  pull_request:

permissions: {}

concurrency:
  group: review-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      # For the comment. Without it, the report is only in the step summary.
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          # The base revision is rendered too.
          fetch-depth: 2
          persist-credentials: false
      # `uses` cannot hold a variable, so these two steps fetch the action. Once you know where it lives,
      # delete them and write `uses: OWNER/talosmith@COMMIT # main` below. Renovate can then bump it.
      - name: Find talosmith
        id: talosmith
        env:
          ACTION: ${{ vars.TALOSMITH_ACTION }}
        run: |
          if [[ ! "$ACTION" =~ ^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+@[A-Za-z0-9_./-]+$ ]]; then
            echo "::error::Set the repository variable TALOSMITH_ACTION to talosmith's repository and commit, as OWNER/talosmith@COMMIT. A pull request from a fork gets no variables, so for those, name the action in the workflow file."
            exit 2
          fi
          echo "repository=${ACTION%@*}" >> "$GITHUB_OUTPUT"
          echo "ref=${ACTION#*@}" >> "$GITHUB_OUTPUT"
          echo /.talosmith >> .git/info/exclude
      - uses: actions/checkout@v6
        with:
          repository: ${{ steps.talosmith.outputs.repository }}
          ref: ${{ steps.talosmith.outputs.ref }}
          path: .talosmith
          persist-credentials: false
      - uses: ./.talosmith
        with:
          job: review
