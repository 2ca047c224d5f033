# Gates every change to the server's tools or prompts. Copy it to .github/workflows/, then replace
# OWNER, REF (a tag or a commit) and the paths. It needs a [gate] table in mcp-qa-eval.toml, and the
# baseline that the table names: see docs/ci.md.
name: Eval

# No `paths` here: a required check that they skip stays pending for ever. The job filters instead.
on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: eval-${{ github.ref }}
  cancel-in-progress: true

jobs:
  eval:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # Forks and Dependabot get no secrets. Anywhere else, a missing key fails the job.
      WITHOUT_SECRETS: ${{ github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]' }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 2  # The merge commit, and the base branch as its first parent.

      - name: Look for a change that could move the score
        id: diff
        run: |
          git diff --quiet HEAD^ HEAD -- src prompts evals Dockerfile mcp-qa-eval.toml .github/workflows/eval.yml ||
            echo changed=true >> "$GITHUB_OUTPUT"

      - name: Check the tools and the pinned answers, then have a model answer
        if: steps.diff.outputs.changed && env.WITHOUT_SECRETS == 'false'
        uses: OWNER/mcp-qa-eval@REF
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: gate
          args: --budget 10

      - name: Check the tools and the pinned answers, with no model
        if: steps.diff.outputs.changed && env.WITHOUT_SECRETS == 'true'
        uses: OWNER/mcp-qa-eval@REF
        with:
          command: gate
          args: --no-model
