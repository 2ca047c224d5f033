"""Reuses an earlier run's trials for as long as nothing that the model saw has changed."""

import logging

from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Header, Run
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import GradedTrial, TrialKey
from mcp_qa_eval.runlog.identity import FOR_REPLAY, RunIdentity, question_digest

log = logging.getLogger(__name__)


class ReplayCache:
    def __init__(self, earlier: Run, header: Header) -> None:
        self._earlier = earlier
        positions = {_as_asked(question): n for n, question in enumerate(earlier.header.questions)}
        self._questions = [positions.get(_as_asked(question)) for question in header.questions]
        self._variants = [self._same_variant(RunIdentity(header, [each])) for each in header.variants]
        if all(variant is None for variant in self._variants):
            log.warning(
                "Nothing in %s can be reused: the model, its settings or the tools differ.", earlier.path
            )

    def _same_variant(self, identity: RunIdentity) -> int | None:
        header = self._earlier.header
        for position, variant in enumerate(header.variants):
            if not identity.differences(RunIdentity(header, [variant]), FOR_REPLAY):
                return position
        return None

    async def reuse(self, key: TrialKey, toolbox: Toolbox) -> GradedTrial | None:
        question, variant = self._questions[key.question], self._variants[key.variant]
        if question is None or variant is None:
            return None
        recorded = self._earlier.trial(TrialKey(question, variant, key.repeat))
        if recorded is None or recorded.outcome == "error" or recorded.trial.states:
            return None
        sent = [made for made in recorded.trial.exchanges if made.sent]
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


def _as_asked(question: Question) -> str:
    """A new pinned answer changes nothing that the model sees, so its trial can be graded anew."""
    return question_digest(question, "file", "id", "named", "category", "expected", "match", "proof")
