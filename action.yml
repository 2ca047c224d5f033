name: mcp-qa-eval
description: Find out whether a model can really use your MCP server, and what to fix.
branding:
  icon: check-circle
  color: blue

inputs:
  files:
    description: Question files, folders or glob patterns; for `report`, run logs or a folder of them. Quote a name that has spaces. `gate` takes none.
    default: ""
  command:
    description: gate, run, verify or report.
    default: run
  args:
    description: More options, quoted as in a shell. Nothing in them is expanded.
    default: ""
  agent:
    description: Who answers, separated by commas, from builtin, claude-code and codex. Install a client in an earlier step.
    default: ""
  extras:
    description: Model providers to install, separated by commas, from openai, bedrock and vertex.
    default: ""
  working-directory:
    description: Where the command runs.
    default: "."
  artifact-name:
    description: The artifact that holds the reports and the run log. Empty, to upload nothing.
    default: mcp-qa-eval
  python-version:
    description: The Python that runs mcp-qa-eval. The job's own is left as it is.
    default: "3.12"

outputs:
  status:
    description: The exit status. 0 passed, 1 failed, 2 bad set-up, 3 could not measure, or crashed.
    value: ${{ steps.eval.outputs.status }}
  score:
    description: From 0 to 1. Empty when nothing was graded.
    value: ${{ steps.eval.outputs.score }}
  folder:
    description: The folder that holds the reports and the run log.
    value: ${{ steps.eval.outputs.folder }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install mcp-qa-eval
      shell: bash
      env:
        BASE_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_EXTRAS: ${{ inputs.extras }}
      run: |
        # setup-python's build finds its libpython by itself only in a hosted runner's own tool cache.
        export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${BASE_PYTHON%/bin/*}/lib"
        venv="$RUNNER_TEMP/mcp-qa-eval-venv"
        "$BASE_PYTHON" -I -m venv "$venv"
        python="$venv/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$venv/Scripts/python.exe"; fi
        cd "$GITHUB_ACTION_PATH"
        "$python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint requirements-dev.txt ".${INPUT_EXTRAS:+[$INPUT_EXTRAS]}"
        printf 'python=%s\nlibraries=%s\n' "$python" "$LD_LIBRARY_PATH" >> "$GITHUB_OUTPUT"

    - id: eval
      name: Run mcp-qa-eval
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        EVAL_PYTHON: ${{ steps.install.outputs.python }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_AGENT: ${{ inputs.agent }}
      run: exec "$EVAL_PYTHON" -I -X utf8 "$GITHUB_ACTION_PATH/.github/action/evaluate.py"

    - name: Upload the report
      if: always() && inputs.artifact-name != '' && steps.eval.outputs.folder != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.eval.outputs.folder }}
        if-no-files-found: ignore
        overwrite: true
