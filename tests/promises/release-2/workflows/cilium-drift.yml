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
          talosmith tools install helm
      - name: See that every node and component was rolled out
        env:
          KUBE_API_SERVER: ${{ vars.KUBE_API_SERVER }}
          AUDIENCE: "home-drift"
        run: >-
          talosmith drift --stamps
          --server "$KUBE_API_SERVER" --github-oidc "$AUDIENCE" --format github
      - name: Compare Cilium's settings with git
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        env:
          KUBE_API_SERVER: ${{ vars.KUBE_API_SERVER }}
          AUDIENCE: "home-drift"
        run: >-
          talosmith drift cilium --only configmap/cilium-config
          --server "$KUBE_API_SERVER" --github-oidc "$AUDIENCE" --format github
