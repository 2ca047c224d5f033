"""What a model chose for an intent, and the verdicts on it. docs/behaviour.md gives the rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcp_qa_eval.core.json_values import as_json, includes, leaves, same
from mcp_qa_eval.core.question import Intent
from mcp_qa_eval.core.text import count, shorten
from mcp_qa_eval.core.tools import Exchange, Server
from mcp_qa_eval.core.trial import Trial, Verdict

LOAD_SKILL = "load_skill"
SKILL_PREFIX = "skill: "
NO_TOOL = "(no tool)"


@dataclass(frozen=True, slots=True)
class Choice:
    """An option is a tool's name, a skill's name after `SKILL_PREFIX`, or `NO_TOOL`."""

    options: tuple[str, ...]
    """Those that were right."""
    chosen: str
    needless: tuple[str, ...] = ()
    """The option of each needless call."""
    needless_writes: tuple[str, ...] = ()
    arguments_fit: bool | None = None
    """None unless the choice was right and the intent names arguments."""
    arguments: str = ""
    """Of the chosen call, where they did not fit."""
    recovered: bool | None = None
    """None unless a call was rejected before any right one went through."""

    @property
    def right(self) -> bool:
        return self.chosen in self.options

    @property
    def expected(self) -> str:
        """Its row in a confusion matrix: a miss counts against the first of several right options."""
        return self.chosen if self.right else self.options[0]


@dataclass(frozen=True, eq=False)
class _Move:
    """A call, or the loading of a skill, that counts towards the choice."""

    exchange: Exchange
    option: str
    right: bool
    writes: bool

    @property
    def rejected(self) -> bool:
        """By the server. A call that we refused to send says nothing against the model."""
        return self.exchange.result.failed and not self.exchange.result.refused

    @property
    def commits(self) -> bool:
        """A write or a skill's loading counts as the choice, where a read may only be a look-up."""
        return self.writes or self.option.startswith(SKILL_PREFIX)

    @property
    def sent(self) -> set[str]:
        """The values in its arguments that could name something."""
        return {str(v) for v in leaves(self.exchange.call.arguments) if type(v) in (str, int)} - {""}

    def feeds(self, later: "_Move") -> bool:
        """Whether `later` sends a value that this call returned."""
        if self.exchange.result.failed:
            return False
        learnt = later.sent - self.sent
        return any(re.search(rf"(?<!\w){re.escape(v)}(?!\w)", self.exchange.result.text) for v in learnt)

    def repeats(self, earlier: "_Move") -> bool:
        call, other = self.exchange.call, earlier.exchange.call
        return call.name == other.name and same(call.arguments, other.arguments)


def right_options(intent: Intent) -> tuple[str, ...]:
    return (*intent.tools, *(SKILL_PREFIX + skill for skill in intent.skills)) or (NO_TOOL,)


def read_choice(intent: Intent, trial: Trial, server: Server | None) -> Choice:
    """Without the server, only a call that was refused is known to be a write."""
    options = right_options(intent)
    moves = list(_moves(intent, options, trial, server))
    if not moves:
        return Choice(options, NO_TOOL)
    chosen = _chosen(moves)
    needless = moves if options == (NO_TOOL,) else list(_needless(moves))
    fit = _arguments_fit(intent, chosen, moves)
    return Choice(
        options=options,
        chosen=chosen.option,
        needless=tuple(move.option for move in needless),
        needless_writes=tuple(move.option for move in needless if move.writes and not move.right),
        arguments_fit=fit,
        arguments=as_json(_attempts(chosen, moves)[0].exchange.call.arguments) if fit is False else "",
        recovered=None if options == (NO_TOOL,) else _recovered(moves),
    )


def _competes(intent: Intent, *, skill: bool) -> bool:
    """Whether calls of this kind count. An intent about skills ignores tool calls, and the reverse."""
    negative = intent.kind == "negative"
    if skill:
        return bool(intent.skills) or not intent.tools or negative
    return bool(intent.tools) or not (intent.skills or (negative and intent.among_skills))


def _moves(intent: Intent, options: Sequence[str], trial: Trial, server: Server | None) -> Iterator[_Move]:
    for exchange in trial.exchanges:
        call, refused = exchange.call, exchange.result.refused
        tool = server.tool(call.name) if server else None
        loads = call.name == LOAD_SKILL and LOAD_SKILL not in intent.tools
        if not _competes(intent, skill=loads):
            continue
        option = f"{SKILL_PREFIX}{shorten(str(call.arguments.get('name', '')))}" if loads else call.name
        writes = not loads and (not tool.read_only if tool else refused)
        yield _Move(exchange, option, option in options, writes)
        # Stop at a right call that we refused: what follows is only a reaction to the refusal.
        if refused and option in options:
            return


def _chosen(moves: Sequence[_Move]) -> _Move:
    if committed := next((move for move in moves if move.commits), None):
        return committed
    first_right = next((n for n, move in enumerate(moves) if move.right), None)
    if first_right is not None and any(move.feeds(moves[first_right]) for move in moves[:first_right]):
        return moves[first_right]
    return moves[0]


def _attempts(chosen: _Move, moves: Sequence[_Move]) -> list[_Move]:
    """The calls whose arguments count: a read may be refined, but a write is made once."""
    alike = [move for move in moves if move.option == chosen.option]
    accepted = [move for move in alike if not move.rejected] or alike
    return accepted[:1] if chosen.writes else accepted


def _arguments_fit(intent: Intent, chosen: _Move, moves: Sequence[_Move]) -> bool | None:
    if not (chosen.right and intent.arguments):
        return None
    return any(includes(intent.arguments, move.exchange.call.arguments) for move in _attempts(chosen, moves))


def _needless(moves: Sequence[_Move]) -> Iterator[_Move]:
    since_a_write: list[_Move] = []
    for position, move in enumerate(moves):
        earlier, later = moves[:position], moves[position + 1 :]
        helps = not move.commits and (
            any(other.writes and other.right for other in later)
            or any(move.feeds(other) for other in later)
            or any(other.feeds(move) for other in earlier)
        )
        if any(map(move.repeats, since_a_write)) or not (move.right or helps):
            yield move
        since_a_write = [move] if move.writes else [*since_a_write, move]


def _recovered(moves: Sequence[_Move]) -> bool | None:
    landed = next((n for n, move in enumerate(moves) if move.right and not move.rejected), None)
    return landed is not None if any(move.rejected for move in moves[:landed]) else None


def intent_verdicts(intent: Intent, trial: Trial, server: Server | None) -> Iterator[Verdict]:
    def verdict(check: str, passed: bool, reason: str) -> Verdict:
        return Verdict(check=check, kind="intent", outcome="pass" if passed else "fail", reason=reason)

    choice = read_choice(intent, trial, server)
    yield verdict("choice", choice.right, describe_choice(choice))
    if not choice.right or choice.chosen == NO_TOOL:
        return
    if choice.arguments_fit is not None:
        unfit = f"{choice.chosen} was given {choice.arguments}, which lacks {as_json(intent.arguments)}"
        yield verdict("arguments", choice.arguments_fit, "" if choice.arguments_fit else unfit)
    wasted = f"{count(len(choice.needless), 'needless call')}: {', '.join(dict.fromkeys(choice.needless))}"
    yield verdict("no needless write", not choice.needless_writes, wasted if choice.needless else "")
    if choice.recovered is not None:
        stuck = f"{choice.chosen} was rejected, and no later call of it went through"
        yield verdict("recovery", choice.recovered, "" if choice.recovered else stuck)


def describe_choice(choice: Choice) -> str:
    did = "called nothing" if choice.chosen == NO_TOOL else f"chose {choice.chosen}"
    if choice.right:
        return did
    wanted = "no tool was needed" if NO_TOOL in choice.options else f"{' or '.join(choice.options)} was right"
    return f"{did}, where {wanted}"
