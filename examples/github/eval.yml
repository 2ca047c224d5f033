# Gates every change to the server's tools or prompts. Copy it to .github/workflows/, then replace
# OWNER, REF (a tag or a commit) and the paths. Make the baseline and the lock once, and commit them:
#   mcp-qa-eval run evals/questions.xml --image ./ --repeat 5 --pin
#   mcp-qa-eval report last --save-baseline evals/baseline.json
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

      - name: Have a model answer, and hold the score against the baseline
        if: steps.diff.outputs.changed && env.WITHOUT_SECRETS == 'false'
        uses: OWNER/mcp-qa-eval@REF
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          files: evals/questions.xml
          args: --image ./ --repeat 5 --baseline evals/baseline.json --max-drop 5% --budget 10

      - name: Check the pinned answers, with no model
        if: steps.diff.outputs.changed && env.WITHOUT_SECRETS == 'true'
        uses: OWNER/mcp-qa-eval@REF
        with:
          command: verify
          files: evals/questions.xml
          args: --image ./
