"""Score blame on recorded mistakes, whose causes and faults are model-labelled."""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Literal, get_args

from mcp_qa_eval.analysis.blame import blame
from mcp_qa_eval.analysis.evidence import Blame
from mcp_qa_eval.analysis.peers import Peers
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.client.outages import is_error_text
from mcp_qa_eval.core.json_values import JsonObject
from mcp_qa_eval.core.question import Match, Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.tools import Exchange, Server, Tool, ToolCall, ToolResult
from mcp_qa_eval.core.trial import GradedTrial, Step, Trial, TrialKey, Verification
from mcp_qa_eval.proofs.tracing import trace

Beside = Literal["proof", "trial", "nothing"]
Mark = Literal["fair", "wrong", "unknown"]
SETS = Path(__file__).with_name("mistakes")


class Recording:
    """One server's tools, the calls that were made on it, its questions, and the mistakes."""

    def __init__(self, path: Path) -> None:
        recorded = json.loads(path.read_text(encoding="utf-8"))
        self.name = path.stem
        self.server = Server(tools=tuple(map(_tool, recorded["tools"])))
        self.exchanges = [_exchange(**call) for call in recorded["calls"]]
        self.questions: dict[str, JsonObject] = recorded["questions"]
        self.mistakes: list[JsonObject] = recorded["mistakes"]

    def blamed(self, mistake: JsonObject, beside: Beside) -> Blame:
        asked = self.questions[mistake["question"]]
        expected = mistake.get("pinned", asked["answer"])
        question = Question(file=self.name, id=mistake["question"], prompt=asked["prompt"], expected=expected)
        failed = self._graded(expected, mistake["calls"], mistake["answer"], mistake.get("doubt"))
        trials, verification = [failed] * mistake.get("repeats", 1), None
        # Nothing leads to an answer that is pinned wrongly.
        if beside == "proof" and "pinned" not in mistake:
            path = trace("proof", question, [self.exchanges[n] for n in asked["proof"]], self.server)
            verification = Verification(status="holds", by="proof", path=path)
        elif beside == "trial" and "pinned" not in mistake:
            trials.append(self._graded(expected, asked["passing"], expected))
        variant = Variant(name="model", model="model", target=self.name, server=self.server)
        found = blame(question, failed, variant, verification, Peers(question, self.server, lambda: trials))
        if found is None:
            raise ValueError(f"In {self.name}, the answer “{mistake['answer']}” passes, so it is no mistake.")
        return found

    def _graded(self, expected: str, calls: list[int], answer: str, doubt: str | None = None) -> GradedTrial:
        steps = (Step(exchanges=tuple(self.exchanges[n] for n in calls)), Step(text=answer))
        trial = Trial(steps=steps, answer=answer, doubt=doubt)
        return GradedTrial(
            key=TrialKey(0, 0, 0), trial=trial, verdicts=(match_answer(expected, answer, Match()),)
        )


def _tool(listed: JsonObject) -> Tool:
    hints = listed.get("annotations") or {}
    return Tool(
        name=listed["name"],
        description=listed.get("description", ""),
        input_schema=listed["inputSchema"],
        annotations=hints,
        read_only=bool(hints.get("readOnlyHint")),
    )


def _exchange(
    tool: str, arguments: JsonObject, text: str, is_error: bool = False, refused: bool = False
) -> Exchange:
    result = ToolResult(text=text, is_error=is_error, refused=refused)
    result = result.but(error_text=not is_error and is_error_text(result, None))
    return Exchange(call=ToolCall(name=tool, arguments=arguments), result=result)


def mark(found: Blame, labels: list[str]) -> Mark:
    """Unknown if it holds back the cause or the fault, and says nothing that a label does not."""
    if f"{found.cause} {found.at_fault}" in labels:
        return "fair"
    has_no_cause = found.cause == "unknown" or (found.cause, found.at_fault) == ("gave_up", "unknown")
    agrees = (
        (has_no_cause or found.cause == cause) and found.at_fault in ("unknown", fault)
        for cause, fault in map(str.split, labels)
    )
    return "unknown" if any(agrees) else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.blame", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(SETS.glob("*.json")))
    recordings = [Recording(path) for path in parser.parse_args().files]
    print("| Beside | Mistakes | Fair | Wrong | Unknown | The first label |\n|---|---|---|---|---|---|")
    for beside in get_args(Beside):
        blamed = [
            (recording.blamed(mistake, beside), mistake["labels"])
            for recording in recordings
            for mistake in recording.mistakes
        ]
        marks = Counter(mark(found, labels) for found, labels in blamed)
        exact = sum(mark(found, labels[:1]) == "fair" for found, labels in blamed)
        shares = (f"{n} ({n / len(blamed):.1%})" for n in (*(marks[each] for each in get_args(Mark)), exact))
        print(f"| {beside} | {len(blamed)} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
