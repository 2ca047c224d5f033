from pathlib import Path

from mcp_qa_eval.suite.reader import read_file


def saved(content, name=None):
    """In the test's own folder. Text is XML if it starts with a tag, and YAML otherwise."""
    is_xml = isinstance(content, bytes) or content.lstrip().startswith("<")
    path = Path(name or ("q.xml" if is_xml else "q.yaml"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(content, name=None):
    return read_file(saved(content, name))


def pair(question="Q?", answer="A", attributes="", more=""):
    return f"<qa_pair{attributes}><question>{question}</question><answer>{answer}</answer>{more}</qa_pair>"


def evaluation(*pairs):
    return "\n".join(["<evaluation>", *pairs, "</evaluation>"])


def texts(file):
    return [(question.prompt, question.expected) for question in file.questions]


def lines(file, severity):
    return [problem.line for problem in file.problems if problem.severity == severity]


def only_error(file):
    (error,) = (problem for problem in file.problems if problem.severity == "error")
    return error
