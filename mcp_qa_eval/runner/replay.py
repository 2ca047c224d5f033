"""Reuses an earlier run's trials for as long as nothing that the model saw has changed."""

import logging

from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Run, Variant
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.runlog.identity import meaning, surface

log = logging.getLogger(__name__)


def _as_put(question: Question) -> str:
    """A new pinned answer changes nothing that the model sees, so its trial can be graded anew."""
    return meaning(question, "file", "id", "named", "category", "expected", "match", "proof")


def _as_set_up(variant: Variant) -> object:
    return variant.model, variant.defences, surface(variant.server)


class Recordings:
    def __init__(self, earlier: Run, header: Header) -> None:
        self._earlier = earlier
        questions = {_as_put(question): n for n, question in enumerate(earlier.header.questions)}
        self._questions = [questions.get(_as_put(question)) for question in header.questions]
        variants = {_as_set_up(variant): n for n, variant in enumerate(earlier.header.variants)}
        comparable = earlier.header.conditions == header.conditions
        self._variants = [variants.get(_as_set_up(v)) if comparable else None for v in header.variants]
        if all(variant is None for variant in self._variants):
            log.warning(
                "Nothing in %s can be reused: the model, its settings or the tools differ.", earlier.path
            )

    async def reuse(self, key: TrialKey, toolbox: Toolbox) -> GradedTrial | None:
        question, variant = self._questions[key.question], self._variants[key.variant]
        if question is None or variant is None:
            return None
        recorded = self._earlier.trial(TrialKey(question, variant, key.repeat))
        if recorded is None or recorded.outcome == "error" or recorded.trial.states:
            return None
        sent = [
            made
            for made in recorded.trial.exchanges
            if made.call.malformed is None and not made.result.refused
        ]
        if any((tool := toolbox.server.tool(made.call.name)) and not tool.read_only for made in sent):
            return None
        for made in sent:
            result = await toolbox.call(made.call)
            if (result.text, result.images, result.is_error) != (
                made.result.text,
                made.result.images,
                made.result.is_error,
            ):
                return None
        verdicts = tuple(verdict.but(usage=None) for verdict in recorded.verdicts)
        return GradedTrial(key=key, trial=recorded.trial.but(reused=True), verdicts=verdicts)
