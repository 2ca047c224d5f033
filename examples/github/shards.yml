# One run on four machines, each with a server of its own, merged into one result. Copy it to
# .github/workflows/, then replace OWNER, REF (a tag or a commit) and the paths.
name: Sharded eval

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - id: eval
        uses: OWNER/mcp-qa-eval@REF
        continue-on-error: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          files: evals/
          args: --image ./ --repeat 10 --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact-name: shard-${{ matrix.shard }}

      # Wrong answers (status 1) are for the merged result to judge.
      - name: Fail if this shard could not measure
        if: ${{ !contains(fromJSON('["0", "1"]'), steps.eval.outputs.status) }}
        run: exit 1

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards

      - uses: OWNER/mcp-qa-eval@REF
        with:
          command: report
          files: shards
          args: --min-score 90%
