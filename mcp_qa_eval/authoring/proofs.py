"""Runs the proofs that an agent writes, and accepts only a sound one."""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import anyio

from mcp_qa_eval.authoring.author import OwnTool, RejectedError, text_argument
from mcp_qa_eval.core.credentials import holds_credential
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Call, Proof
from mcp_qa_eval.core.secrets import REDACTED, redact
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.core.trial import Derivation
from mcp_qa_eval.core.variables import filled, names_in, unfilled, without_secrets
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.replaying import SECONDS_APART
from mcp_qa_eval.proofs.soundness import expression_texts, unsoundness
from mcp_qa_eval.suite.reader import read_proof

PROOF_ARGUMENT = {"type": "string", "description": "A whole <proof> element, as XML."}

_LONGEST_VALUE = 4000
_SHORTEST_VARIABLE = 3

Value = TypeVar("Value", str, list[str], JsonObject)


class SoundProof(NamedTuple):
    proof: Proof
    value: str
    derivation: Derivation


@dataclass(frozen=True)
class ProofChecker:
    """It is never given a pinned answer, so nothing that it says can give one away."""

    server: Toolbox
    second_start: Toolbox

    @property
    def try_tool(self) -> OwnTool:
        description = "Run a proof, and see its value or its error. Derive any value to look at it."
        return OwnTool("try_proof", description, {"proof": PROOF_ARGUMENT}, self._try)

    async def _try(self, arguments: JsonObject) -> str:
        value = (await _derived(self._read(arguments), self.server)).value or ""
        return value[:_LONGEST_VALUE] + "…" * (len(value) > _LONGEST_VALUE) or "(Its value is empty.)"

    async def sound(self, arguments: JsonObject, prompt: str) -> SoundProof:
        """`prompt` is not filled. Raises `SetupError` with the reason, or `ServerError`."""
        proof, variables = self._read(arguments, prompt), without_secrets(self.server.server.variables)
        if fixed := set(names_in(prompt)) & set(names_in(with_names(expression_texts(proof), self.server))):
            raise RejectedError(
                f"The value of {{{{{min(fixed)}}}}} stands in an expression, where it would stay when the "
                "question changes. Send it as a call's argument."
            )
        derived = await _derived(proof, self.server)
        if not (value := (derived.value or "").strip()):
            raise RejectedError("Its value is empty. Check its filters with try_proof.")
        if fault := await anyio.to_thread.run_sync(unsoundness, proof, derived, filled(prompt, variables)):
            raise RejectedError(fault)
        await anyio.sleep(SECONDS_APART)
        again = await _derived(proof, self.second_start, "On a second start of the server, it")
        if with_names(value, self.server) != with_names((again.value or "").strip(), self.second_start):
            raise RejectedError(
                f'It gave "{shorten(value)}", and on a second start "{shorten(again.value or "")}". '
                "Use no time, generated id or order that differs between starts."
            )
        return SoundProof(proof, value, derived)

    async def refuting(self, arguments: JsonObject) -> SoundProof:
        """One that stops at a false premise, and so has no value."""
        derived = await derive(proof := self._read(arguments), self.server)
        if derived.broken_premise is None:
            raise RejectedError(
                f"It failed: {derived.error}" if derived.error else "Each of its premises is true."
            )
        return SoundProof(proof, "", derived)

    def _read(self, arguments: JsonObject, prompt: str = "") -> Proof:
        written = text_argument(arguments, "proof")
        if REDACTED in redact(written) or holds_credential(written):
            raise RejectedError("It holds a secret, and would be committed. Do without it.")
        proof = read_proof(written)
        steps = (
            step.but(arguments=with_names(step.arguments, self.server, prompt))
            if isinstance(step, Call)
            else step
            for step in proof.steps
        )
        return proof.but(steps=tuple(steps))


def with_names(value: Value, toolbox: Toolbox, prompt: str = "") -> Value:
    """With `{{NAME}}` for each value of this start, unless the question spells that value out.

    A very short one may stand there by chance.
    """
    variables = {
        name: text
        for name, text in without_secrets(toolbox.server.variables).items()
        if len(text) >= _SHORTEST_VARIABLE and unfilled(prompt, {name: text}) == prompt
    }
    named: Value = unfilled(value, variables)
    return named


async def _derived(proof: Proof, toolbox: Toolbox, subject: str = "It") -> Derivation:
    derived = await derive(proof, toolbox)
    if derived.broken_premise is not None:
        raise RejectedError(f"{subject} stopped at a false premise: {derived.broken_premise}")
    if derived.error:
        raise RejectedError(f"{subject} failed: {derived.error}")
    return derived
