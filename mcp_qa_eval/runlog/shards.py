"""Joins the logs of a sharded run into the run that they add up to."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.runlog.identity import FOR_SHARDS, RunIdentity, in_words


@dataclass(frozen=True)
class MergedRun:
    header: Header
    shards: Sequence[Run]

    @property
    def path(self) -> Path:
        return self.shards[0].path

    @property
    def stopped(self) -> str | None:
        return next((f"{shard.path}: {shard.stopped}" for shard in self.shards if shard.stopped), None)

    def trials(self) -> Iterator[GradedTrial]:
        merged = heapq.merge(*(shard.trials() for shard in self.shards), key=lambda graded: graded.key)
        return (g for g in merged if not self.header.is_stale(g.key.question, g.key.variant))

    def trial(self, key: TrialKey) -> GradedTrial | None:
        return next(filter(None, (shard.trial(key) for shard in self.shards)), None)


def merge(runs: Sequence[Run]) -> Run:
    if len(runs) == 1 and runs[0].header.shard == (1, 1):
        return runs[0]
    shards = sorted(runs, key=lambda run: run.header.shard)
    _check_same_run(shards)
    _check_each_once(shards)
    first = shards[0].header
    variants = []
    for position, variant in enumerate(first.variants):
        seen = (shard.header.variants[position].verifications.items() for shard in shards)
        stale = {n: found for items in seen for n, found in items if found.status == "stale"}
        variants.append(variant.but(verifications=variant.verifications | stale))
    return MergedRun(first.but(shard=(1, 1), variants=tuple(variants)), shards)


def _check_same_run(shards: Sequence[Run]) -> None:
    first = shards[0]
    for shard in shards:
        if shard.header.shard == (1, 1):
            raise SetupError(
                f"{shard.path} is a whole run, not a shard. To set two runs side by side, use `compare`."
            )
        if not any(variant.server.tools for variant in shard.header.variants) and shard.stopped:
            raise SetupError(
                f"{shard.path} never reached its server, so run that shard again. {shard.stopped}"
            )
    identity = RunIdentity.of(first.header)
    for shard in shards[1:]:
        if changed := identity.differences(RunIdentity.of(shard.header), FOR_SHARDS):
            raise SetupError(
                f"{shard.path} is from another run than {first.path}: they differ in {in_words(changed)}. "
                "Give only the logs of one run."
            )


def _check_each_once(shards: Sequence[Run]) -> None:
    total = shards[0].header.shard[1]
    paths: dict[int, Path] = {}
    for shard in shards:
        number = shard.header.shard[0]
        if number in paths:
            raise SetupError(
                f"Shard {number}/{total} is repeated, in {paths[number]} and {shard.path}. Give one."
            )
        paths[number] = shard.path
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in paths]:
        raise SetupError(f"Missing shard {', '.join(missing)}. Give the logs of all {total} shards.")
