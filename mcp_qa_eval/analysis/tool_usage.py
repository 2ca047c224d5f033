"""What each tool cost over a run, the failures that it took part in, and what the model said of it."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from mcp_qa_eval.analysis.effort import found_nothing
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.feedback import complaints, distinct
from mcp_qa_eval.core.text import estimate_tokens, shorten
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.core.trial import GradedTrial
from mcp_qa_eval.results.run import FieldSize, ToolUsage

_ALWAYS_SAMPLED = 20
_THEN_ONE_IN = 53  # A prime, so that it does not fall in step with the questions.
_DEEPEST_FIELD = 4
_FIELDS_KEPT = 200
_FIELDS_SHOWN = 5
_REMARKS_SHOWN = 3
_NAMES_KEPT = 200
_LIKE_A_NAME = re.compile(r"_|[a-z][A-Z]")


@dataclass
class _Counts:
    calls: int = 0
    errors: int = 0
    empty: int = 0
    refused: int = 0
    retries: int = 0
    results: int = 0
    seconds: float = 0
    failures: int = 0
    characters: int = 0
    error_characters: int = 0
    sampled_characters: int = 0
    fields: Counter[str] = field(default_factory=Counter)
    complaints: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def record(self, exchange: Exchange) -> None:
        text = exchange.result.text
        self.calls += 1
        self.retries += exchange.result.retries
        self.seconds += exchange.seconds
        self.characters += len(text)
        if not exchange.succeeded:
            self.errors += not exchange.result.refused
            self.refused += exchange.result.refused
            self.error_characters += len(text)
            return
        self.results += 1
        if self.results <= _ALWAYS_SAMPLED or self.results % _THEN_ONE_IN == 0:
            self._sample(text, weight=1 if self.results <= _ALWAYS_SAMPLED else _THEN_ONE_IN)

    def _sample(self, text: str, weight: int) -> None:
        self.sampled_characters += len(text) * weight
        sizes = _field_sizes(text)
        self.fields.update({path: size * weight for path, size in sizes.items()})
        if len(self.fields) > _FIELDS_KEPT:
            self.fields = Counter(dict(self.fields.most_common(_FIELDS_KEPT)))

    def add_feedback(self, sentence: str, *, failed: bool) -> None:
        heard = self.complaints if failed else self.remarks
        if len(heard) < _REMARKS_SHOWN:
            heard[:] = distinct([*heard, shorten(sentence, 400)])

    def usage(self, name: str) -> ToolUsage:
        scale = (self.characters - self.error_characters) / (self.sampled_characters or 1)
        fields = (
            FieldSize(path, estimate_tokens(size * scale))
            for path, size in self.fields.most_common(_FIELDS_SHOWN)
        )
        return ToolUsage(
            name=name,
            calls=self.calls,
            errors=self.errors,
            empty=self.empty,
            refused=self.refused,
            retries=self.retries,
            seconds=self.seconds,
            result_tokens=estimate_tokens(self.characters),
            failures=self.failures,
            heaviest_fields=tuple(fields),
            feedback=tuple(distinct(self.complaints + self.remarks))[:_REMARKS_SHOWN],
        )


class ToolStatistics:
    """Takes trials one at a time, and keeps a fixed amount for each tool."""

    def __init__(self) -> None:
        self._counts: defaultdict[str, _Counts] = defaultdict(_Counts)

    def add(self, graded: GradedTrial, blame: Blame | None, server: Server) -> None:
        for exchange in graded.trial.exchanges:
            counts = self._counts[exchange.call.name]
            counts.record(exchange)
            counts.empty += found_nothing(exchange, server)
        for tool in set(blame.tools if blame else ()):
            self._counts[tool].failures += 1
        for sentence in complaints(graded.trial.feedback):
            for word in re.findall(r"\w(?:[\w./-]*\w)?", sentence):
                # Feedback may name a tool that no trial has called yet, so keep likely names too.
                likely = _LIKE_A_NAME.search(word) and len(self._counts) < _NAMES_KEPT
                if likely or word in self._counts:
                    self._counts[word].add_feedback(sentence, failed=blame is not None)

    def add_retries(self, by_tool: dict[str, int]) -> None:
        for tool, retries in by_tool.items():
            self._counts[tool].retries += retries

    def ranked(self) -> tuple[ToolUsage, ...]:
        """By failures, then errors, then tokens."""
        usages = (
            counts.usage(name)
            for name, counts in self._counts.items()
            if counts.calls or counts.failures or counts.retries
        )
        return tuple(sorted(usages, key=lambda u: (-u.failures, -u.errors, -u.result_tokens, u.name)))


def _field_sizes(text: str) -> Counter[str]:
    sizes: Counter[str] = Counter()
    try:
        _measure(json.loads(text), "", _DEEPEST_FIELD, sizes)
    except (ValueError, RecursionError):
        return Counter()
    return sizes


def _measure(value: Any, path: str, depth: int, sizes: Counter[str]) -> None:
    if isinstance(value, dict) and value and depth:
        for key, item in value.items():
            _measure(item, f"{path}.{key}" if path else key, depth - 1, sizes)
    elif isinstance(value, list) and depth and any(isinstance(item, dict) for item in value):
        for item in value:
            _measure(item, f"{path}[]", depth, sizes)
    elif path:
        key = path.rpartition(".")[2]
        sizes[shorten(path)] += len(f'"{key}":,') + len(
            json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        )
