"""Ollama drops the oldest messages that don't fit, the question first, and answers without saying so.

That would pass for a weak model. Its count of the prompt holds only what it kept, which gives it away.
"""

import json
import re
from collections.abc import Awaitable, Callable

from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.text import estimate_tokens
from mcp_qa_eval.core.trial import Reply, Usage
from mcp_qa_eval.models.faults import Fault
from mcp_qa_eval.models.wire import Attempt

_HALF_THE_SMALLEST_CONTEXT = 1024
_MOST_CHARACTERS_PER_TOKEN = 7
_FIX = "Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH"


class ContextWatch:
    def __init__(self, model: str, loaded_models: Callable[[], Awaitable[JsonObject]]) -> None:
        self._names = (model, f"{model}:latest")
        self._loaded_models = loaded_models
        self._length: int | None = None

    async def checked(self, attempt: Attempt, reply: Reply) -> Reply:
        """It is void if the conversation was surely cut. If it may have been, a failure is an error."""
        conversation, read = attempt.conversation, _prompt_tokens(reply.usage)
        if steps := conversation.steps:
            before = _prompt_tokens(steps[-1].usage)
            added = "".join(exchange.result.text for exchange in steps[-1].exchanges)
        else:
            tools = json.dumps(attempt.catalogue.declarations, ensure_ascii=False, separators=(",", ":"))
            before, added = 0, conversation.system + tools + conversation.prompt
        if not read or max(before, read) <= _HALF_THE_SMALLEST_CONTEXT:
            return reply
        if read < before + _fewest_tokens(added):
            detail = f"Ollama read only {read:,} tokens, and so lost part of the conversation. {_FIX}."
            return Reply("", stop="context_lost", usage=reply.usage, detail=detail)
        length = await self._context_length()
        if length and max(read, before + _most_tokens(added)) >= length:
            attempt.withheld.append(f"The conversation may not have fitted {length:,} tokens. {_FIX}.")
        return reply

    async def _context_length(self) -> int:
        """0 if it can't be known."""
        if self._length is None:
            try:
                models = (await self._loaded_models())["models"]
                self._length = min(int(m["context_length"]) for m in models if m["name"] in self._names)
            except (Fault, LookupError, TypeError, ValueError):
                self._length = 0
        return self._length


def _prompt_tokens(usage: Usage) -> int:
    return usage.tokens - usage.output


def _fewest_tokens(text: str) -> float:
    """One token may hold a long run of spaces or dashes."""
    return len(re.sub(r"(.)\1{2,}", r"\1", text, flags=re.DOTALL)) / _MOST_CHARACTERS_PER_TOKEN


def _most_tokens(text: str) -> int:
    """Some tokenizers spend one on every digit."""
    return max(estimate_tokens(len(text)), len(re.findall(r"\d|[^\W\d]{1,8}|[^\w\s]{1,2}", text)))
