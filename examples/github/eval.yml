# Gates every change to the server's tools or prompts. Copy it to .github/workflows/, then replace
# OWNER, REF (a tag or a commit) and the paths. Make the baseline and the lock once, and commit them:
#   mcp-qa-eval run evals/questions.xml --image ./ --repeat 5 --pin
#   mcp-qa-eval report last --save-baseline evals/baseline.json
name: Eval

on:
  pull_request:
    paths:
      - "src/**"
      - "prompts/**"
      - "evals/**"
      - Dockerfile
      - mcp-qa-eval.toml
      - .github/workflows/eval.yml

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

      - name: Have a model answer, and hold the score against the baseline
        if: env.WITHOUT_SECRETS == 'false'
        uses: OWNER/mcp-qa-eval@REF
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          files: evals/questions.xml
          args: --image ./ --repeat 5 --baseline evals/baseline.json --max-drop 5% --budget 10

      - name: Check the pinned answers, with no model
        if: env.WITHOUT_SECRETS == 'true'
        uses: OWNER/mcp-qa-eval@REF
        with:
          command: verify
          files: evals/questions.xml
          args: --image ./
