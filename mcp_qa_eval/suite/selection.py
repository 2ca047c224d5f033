"""Picks questions by id, by `FILE:ID` or by category."""

from collections.abc import Iterable, Sequence

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import did_you_mean, shorten


def select(questions: Iterable[Question], only: Sequence[str]) -> list[Question]:
    """Those that any word names, in their own order. With no words, all of them."""
    if not only:
        return list(questions)
    labelled = [(question, _labels(question)) for question in questions]
    known = dict.fromkeys(label for _, labels in labelled for label in labels)
    labelled = [(question, [*labels, f"{question.file}:{question.id}"]) for question, labels in labelled]
    qualified = {labels[-1] for _, labels in labelled}
    wanted: set[str] = set()
    for given in only:
        if given in qualified:
            wanted.add(given)
            continue
        for word in [given] if given in known else _parts(given) or [given]:
            found = [word] if word in known else [label for label in known if label.lower() == word.lower()]
            if not found:
                hint = did_you_mean(word, known) or f" There are: {shorten(', '.join(known), 200)}"
                raise SetupError(f'No question has the id or category "{word}".{hint}')
            wanted.update(found)
    return [question for question, labels in labelled if wanted.intersection(labels)]


def _labels(question: Question) -> list[str]:
    return [question.id, *([question.category, *_parts(question.category)] if question.category else [])]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
