"""Find out whether a model can really use your MCP server, and what to fix."""

TYPE_CHECKING = False  # Not from `typing`, which is slow to import.

if TYPE_CHECKING:
    from mcp_qa_eval.api import (
        Comparison,
        EvalError,
        OutageError,
        QuestionResult,
        RunOptions,
        RunResult,
        SetupError,
        TrialResult,
        VerifiedQuestion,
        VerifyOptions,
        VerifyResult,
        arun,
        averify,
        compare,
        load_run,
        run,
        verify,
    )

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "EvalError",
    "OutageError",
    "QuestionResult",
    "RunOptions",
    "RunResult",
    "SetupError",
    "TrialResult",
    "VerifiedQuestion",
    "VerifyOptions",
    "VerifyResult",
    "arun",
    "averify",
    "compare",
    "load_run",
    "run",
    "verify",
]


# Every command and every pytest session imports this file, so the API is loaded on first use.
def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("mcp_qa_eval.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
