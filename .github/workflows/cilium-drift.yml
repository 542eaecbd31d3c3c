# Tells you when a change to bootstrap/ was not rolled out, and when Cilium's live settings differ from git.
# The API server trusts this file by its name and branch: see bootstrap/talos-controlplane.yaml.
name: Cilium drift

on:
  schedule:
    - cron: "17 6 * * 1"
  push:
    branches: [main]
    paths: ["**/cilium-values.*"]
  workflow_dispatch:

permissions: {}

jobs:
  drift:
    # Set this repository variable to the API server's URL as the runner reaches it.
    if: vars.KUBE_API_SERVER != ''
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      # The job's only credential, good for what bootstrap/apiserver-rbac.yaml allows.
      id-token: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # `uses` cannot hold a variable, so these two steps fetch the action. Once you know where it lives,
      # delete them and write `uses: OWNER/talosmith@COMMIT # main` below. Renovate can then bump it.
      - name: Find talosmith
        id: talosmith
        env:
          ACTION: ${{ vars.TALOSMITH_ACTION }}
        run: |
          if [[ ! "$ACTION" =~ ^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+@[A-Za-z0-9_./-]+$ ]]; then
            echo "::error::Set the repository variable TALOSMITH_ACTION to talosmith's repository and commit, as OWNER/talosmith@COMMIT."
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
          job: drift
          server: ${{ vars.KUBE_API_SERVER }}
          audience: "home-drift"
          # Each line is one `talosmith drift`.
          selections: |
            --stamps
            cilium --only configmap/cilium-config
