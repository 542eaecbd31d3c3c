# docs/ci.md describes this action, and render/talosmith/action holds its logic.
# Values reach a script only through `env`. `python -I` imports nothing from the current folder.
name: talosmith
description: Review a pull request to a Talos Linux cluster, or check the cluster for drift.
branding:
  icon: git-pull-request
  color: orange

inputs:
  job:
    description: Either `review`, which runs `diff` and `check`, or `drift`.
    default: review
  checkout:
    description: The folder into which the cluster's git repository was checked out.
    default: .
  cluster:
    description: One cluster's folder, from git's root. By default `review` covers every cluster, and `drift` takes `.`.
    default: ""
  base:
    description: The base revision of a review. By default it is the commit that the change builds on.
    default: ""
  comment:
    description: Whether a review keeps a comment on the pull request up to date.
    default: "true"
  name:
    description: A name for the comment. It is needed only where one job reviews the same folder twice, as a matrix can.
    default: ""
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}
  server:
    description: For `drift`, the URL of the API server.
    default: ""
  audience:
    description: For `drift`, the audience of the job's identity token. Without it, kubectl's kubeconfig is used.
    default: ""
  selections:
    description: For `drift`, the arguments of one `talosmith drift` on each line. By default everything is compared.
    default: ""
  vendor:
    description: A vendor folder, from git's root.
    default: ""
  offline:
    description: Whether to forbid downloads of charts and external manifests.
    default: "false"
  cache:
    description: Whether to keep Python packages, programs and charts in GitHub's cache.
    default: "true"

outputs:
  result:
    description: One of `clean`, `differences`, `errors` and `incomplete`. The last two fail the step.
    value: ${{ steps.run.outputs.result || 'incomplete' }}
  dangers:
    description: How many dangers a review found. Empty if the review is incomplete.
    value: ${{ steps.run.outputs.dangers }}
  markdown:
    description: The path of a file with the report as Markdown, short enough for a comment.
    value: ${{ steps.run.outputs.markdown }}
  json:
    description: The path of a file with all findings as JSON.
    value: ${{ steps.run.outputs.json }}
  comment-url:
    description: The URL of the comment. Empty if none was written.
    value: ${{ steps.comment.outputs.url }}

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        token: ""

    - name: Choose the folder and the cache key
      id: setup
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        echo "folder=$RUNNER_TEMP/talosmith" >> "$GITHUB_OUTPUT"
        echo "pip-key=talosmith-pip-$RUNNER_OS-$RUNNER_ARCH-$(git hash-object --stdin < requirements-dev.txt)" >> "$GITHUB_OUTPUT"

    - id: restore-pip
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.setup.outputs.folder }}/pip
        key: ${{ steps.setup.outputs.pip-key }}

    - name: Install talosmith
      id: install
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        FOLDER: ${{ steps.setup.outputs.folder }}
        PIP_CACHE_DIR: ${{ steps.setup.outputs.folder }}/pip
        PIP_CONSTRAINT: requirements-dev.txt
        PIP_DISABLE_PIP_VERSION_CHECK: "1"
      run: |
        python -I -m venv --without-pip "$FOLDER/venv"
        # hatchling comes first, so that the build uses its pinned version too.
        # On macOS two dependencies have no pin, and their newest version may have no wheel.
        python -I -m pip --python "$FOLDER/venv" install --quiet --no-compile hatchling
        python -I -m pip --python "$FOLDER/venv" install --quiet --no-compile --no-build-isolation --prefer-binary .
        echo "python=$FOLDER/venv/bin/python" >> "$GITHUB_OUTPUT"
        # The job's later steps get the command, and not the rest of the virtual environment.
        mkdir -p "$FOLDER/bin"
        ln -sf "$FOLDER/venv/bin/talosmith" "$FOLDER/bin/talosmith"
        echo "$FOLDER/bin" >> "$GITHUB_PATH"

    # If the job stops after this step, the previous commit's report does not look current.
    - name: Withdraw the last comment
      id: withdraw
      if: inputs.job == 'review' && inputs.comment == 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_CHECKOUT: ${{ inputs.checkout }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: '"$PYTHON" -I -m talosmith.action withdraw'

    - name: Read the inputs
      id: prepare
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_CHECKOUT: ${{ inputs.checkout }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_AUDIENCE: ${{ inputs.audience }}
        INPUT_SELECTIONS: ${{ inputs.selections }}
        INPUT_VENDOR: ${{ inputs.vendor }}
        INPUT_OFFLINE: ${{ inputs.offline }}
        INPUT_CACHE: ${{ inputs.cache }}
      run: '"$PYTHON" -I -m talosmith.action prepare'

    # Packages and programs are saved before anything from the pull request is rendered.
    - if: steps.prepare.outputs.may-save == 'true' && steps.restore-pip.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.setup.outputs.folder }}/pip
        key: ${{ steps.setup.outputs.pip-key }}

    - id: restore-programs
      if: inputs.cache == 'true' && steps.prepare.outputs.programs-key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.programs-folder }}
        key: ${{ steps.prepare.outputs.programs-key }}

    - name: Install the missing programs
      id: programs
      if: steps.prepare.outputs.programs-key != ''
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        STATE: ${{ steps.prepare.outputs.state }}
      run: '"$PYTHON" -I -m talosmith.action programs'

    - if: steps.prepare.outputs.may-save == 'true' && steps.programs.outcome == 'success' && steps.restore-programs.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.programs-folder }}
        key: ${{ steps.prepare.outputs.programs-key }}

    - id: restore-charts
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.charts-folder }}
        key: ${{ steps.prepare.outputs.charts-prefix }}
        restore-keys: ${{ steps.prepare.outputs.charts-prefix }}

    - name: Run the job
      id: run
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        STATE: ${{ steps.prepare.outputs.state }}
      run: '"$PYTHON" -I -m talosmith.action run'

    - name: Write the comment
      id: comment
      if: always() && steps.install.outcome == 'success' && inputs.job == 'review' && inputs.comment == 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        INPUT_CHECKOUT: ${{ inputs.checkout }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
        MARKDOWN: ${{ steps.run.outputs.markdown }}
        RESULT: ${{ steps.run.outputs.result }}
      run: '"$PYTHON" -I -m talosmith.action comment'

    - if: >-
        !cancelled() && steps.prepare.outputs.may-save == 'true' && steps.run.outputs.charts-key != ''
        && steps.run.outputs.charts-key != steps.restore-charts.outputs.cache-matched-key
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.charts-folder }}
        key: ${{ steps.run.outputs.charts-key }}
