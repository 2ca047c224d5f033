"""JUnit XML. A run has a suite for each variant and a test for each question; a gate, one for each layer."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import count, printable, shorten
from mcp_qa_eval.reports.changes import regressions
from mcp_qa_eval.reports.sections import headline
from mcp_qa_eval.reports.wording import Fact, findings, score_text, shown_answer
from mcp_qa_eval.results.gate import Checklist
from mcp_qa_eval.results.questions import QuestionResult, VariantResult
from mcp_qa_eval.results.run import GateResult, RunResult

_TAGS = {
    "fail": "failure",
    "stale": "failure",
    "broken": "failure",
    "error": "error",
    "unscorable": "skipped",
    "skipped": "skipped",
}


def run_junit(summary: RunResult) -> str:
    root = Element("testsuites", name="mcp-qa-eval")
    for result in summary.variants:
        _add_suite(root, summary, result)
    return _document(root)


def checklist_junit(checklist: Checklist) -> str:
    root = Element("testsuites", name="mcp-qa-eval")
    suite = _add(root, "testsuite", name="gate")
    for layer in checklist.layers:
        case = _add(suite, "testcase", classname="gate", name=layer.name, time=f"{layer.seconds:.3f}")
        if layer.status != "pass":
            lines = [layer.summary, *layer.details, *([f"See: {layer.look}"] if layer.look else [])]
            _add(case, _TAGS[layer.status], "\n".join(lines), message=shorten(layer.summary, 300))
    return _document(root)


def _document(root: Element) -> str:
    for element in (root, *root):
        _count(element)
    del root.attrib["skipped"]  # Jenkins's schema allows it only on a suite.
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, text: str | None = None, /, **attributes: str) -> Element:
    # `printable` spells out every character that XML forbids.
    element = SubElement(parent, tag, {name: printable(redact(value)) for name, value in attributes.items()})
    element.text = text and printable(redact(text))
    return element


def _lines(facts: Iterable[Fact]) -> str:
    return "\n".join(f"{label}: {text}" for label, text in facts)


def _add_suite(root: Element, summary: RunResult, result: VariantResult) -> None:
    variant = result.variant
    started = summary.run.header.started.strftime("%Y-%m-%dT%H:%M:%S")
    suite = _add(root, "testsuite", name=variant.name, timestamp=started)
    properties = _add(suite, "properties")
    for name, value in (
        ("verdict", summary.verdict),
        ("target", variant.target),
        ("agent", " ".join(filter(None, [result.agent or "none", variant.agent_version]))),
        ("model", variant.model or "none"),
        ("score", score_text(result)),
        ("log", str(summary.log)),
    ):
        _add(properties, "property", name=name, value=value)
    # CI systems merge tests that have the same class and name.
    suffix = f" [{variant.name}]" * (len(summary.variants) > 1)
    for question in result.questions:
        _add_question(suite, question, suffix)
    for gate in summary.gates:
        if gate.variant == variant.name:
            _add_gate(suite, gate, suffix)
    if summary.verdict == "incomplete" and not any(each.status == "error" for each in summary.questions):
        case = _add(suite, "testcase", classname="run", name=f"complete{suffix}", time="0")
        _add(case, "error", "\n".join([summary.reason, *summary.outages]), message=summary.reason)
    warnings = (Fact("Warning", warning) for warning in summary.warnings)
    _add(suite, "system-out", _lines([*regressions(summary), *headline(summary), *warnings]))


def _add_question(suite: Element, result: QuestionResult, suffix: str) -> None:
    question = result.case
    case = _add(
        suite,
        "testcase",
        classname=question.file,
        name=f"{question.id}: {shorten(question.as_written.prompt)}{suffix}",
        time=f"{sum(trial.seconds for trial in result.trials):.3f}",
    )
    if result.status != "pass":
        found = list(findings(result))
        answers = (
            [Fact("Expected", question.expected), Fact("Got", shown_answer(result))]
            if question.expected
            else []
        )
        lead = next((fact for fact in found if fact.label in ("Error", "Not run")), found[0])
        message = f"{lead.label}: {lead.text}"
        causes = (trial.cause for trial in result.trials if trial.outcome == result.status and trial.cause)
        kind = {} if result.status == "unscorable" else {"type": next(causes, result.status)}
        text = _lines([Fact("Question", question.prompt), *answers, *found])
        _add(case, _TAGS[result.status], text, message=shorten(message, 300), **kind)
    if reused := sum(trial.reused for trial in result.trials):
        _add(case, "system-out", f"{count(reused, 'trial')} reused from an earlier run.")


def _add_gate(suite: Element, gate: GateResult, suffix: str) -> None:
    case = _add(suite, "testcase", classname="gate", name=gate.name + suffix, time="0")
    if not gate.passed:
        _add(case, "failure", gate.reason, message=gate.reason, type="gate")


def _count(element: Element) -> None:
    for name, tag in (
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        element.set(name, str(len(element.findall(f".//{tag}"))))
    element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.3f}")
