"""Turns the `[gate]` table into layers that are ready to run, or raises what is wrong with it."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mcp_qa_eval.api.gate import layers as layer_work
from mcp_qa_eval.api.gate.layers import Outcome
from mcp_qa_eval.api.gate.table import GateTable, config_of, read_table
from mcp_qa_eval.api.questions import read_questions
from mcp_qa_eval.api.run import Progress
from mcp_qa_eval.api.run.logbook import Logbook
from mcp_qa_eval.api.run.plan import make_plan
from mcp_qa_eval.api.spot_checks import one_target
from mcp_qa_eval.api.verify import load_locks
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.settings import DEFAULT_MODEL, TARGET_KEYS, GateSettings, Settings
from mcp_qa_eval.lint import read_options
from mcp_qa_eval.models import open_model
from mcp_qa_eval.runlog import find_log
from mcp_qa_eval.skills.folder import find_skill_files
from mcp_qa_eval.targets.command_line import find_program, split_command

Work = Callable[[], Awaitable[Outcome]]

_SHELL_SYNTAX = re.compile(r"&&?|\|\|?|\d?[<>].*|;")
_LIMITS = tuple(GateSettings.model_fields)
_FOR_THE_MODEL_ALONE = ("log", "resume", "replay", *_LIMITS)


@dataclass(frozen=True)
class Layer:
    name: str
    work: Work | str
    """Or why it is skipped."""


async def plan_gate(settings: Settings, progress: Progress | None) -> list[Layer]:
    table = read_table(settings)
    # A release is judged whole, and judging it changes no file.
    planner = _Planner(table, settings.but(only=(), shard=(1, 1), pin=False), progress)
    layers, faults = [], []
    with _without_notes():
        for name in ("tests", "lint", "skills", "cases", "verify", "model"):
            try:
                configured = getattr(table, name)
                work = await getattr(planner, name)() if configured else _unconfigured(name, settings)
                layers.append(Layer(name, work))
            except SetupError as error:
                faults.append((name, str(error)))
    if faults:
        first_layer = {message: name for name, message in reversed(faults)}
        lines = (f"The {name} layer: {message}" for name, message in faults if first_layer[message] == name)
        raise SetupError("\n".join(lines))
    return layers


def _unconfigured(name: str, settings: Settings) -> str:
    if name in settings.gate:
        return "Turned off in the config."
    return f"Not configured: [gate] has no `{name}`."


@contextmanager
def _without_notes() -> Iterator[None]:
    """Each layer gives them again when it runs."""
    ours = logging.getLogger("mcp_qa_eval")
    level = ours.level
    ours.setLevel(logging.ERROR)
    try:
        yield
    finally:
        ours.setLevel(level)


@dataclass(frozen=True)
class _Planner:
    """One method for each layer, named as its key."""

    table: GateTable
    settings: Settings
    progress: Progress | None

    async def tests(self) -> Work:
        folder = config_of(self.settings).parent
        words = split_command(self.table.tests, folder)
        # Passed on as an argument, `&& more tests` would be ignored, and could never fail.
        if isinstance(self.table.tests, str) and any(
            _SHELL_SYNTAX.fullmatch(word) or (word.endswith(";") and " " not in word) for word in words
        ):
            raise SetupError('the command runs with no shell. For one, write tests = ["sh", "-c", "a && b"].')
        find_program(words[0], folder, {})
        return partial(layer_work.tests, words, folder)

    async def lint(self) -> Work:
        read_options(self.settings.lint)
        layers = (self.table.cases, self.table.verify, self.table.model)
        groups = [read_questions(names)[0] for names in layers if names] or [[]]
        aims = {one_target(self._aimed(files), files).name: files for files in groups}
        # Else lint would pass one server, and the cases another.
        if len(aims) > 1:
            raise SetupError(
                f"it takes one target, and the other layers use {' and '.join(aims)}. "
                "Choose one with `target` at the top of the config."
            )
        return partial(layer_work.lint, self._aimed(groups[0]), groups[0])

    async def skills(self) -> Work:
        read_options(self.settings.lint)
        folder = Path(self.table.skills or "")
        find_skill_files(folder)
        return partial(layer_work.skills, folder, self.settings)

    async def cases(self) -> Work:
        settings = self._choosing(self.table.cases, scripted=True).but(
            no_model=True, repeat=1, **dict.fromkeys(_FOR_THE_MODEL_ALONE)
        )
        return await self._run(self.table.cases, settings)

    async def verify(self) -> Work:
        files, _ = read_questions(self.table.verify)
        settings = self._aimed(files)
        one_target(settings, files)
        load_locks(files)
        return partial(layer_work.verify, self.table.verify, settings, self.table.require_proofs)

    async def model(self) -> Work | str:
        settings = self._choosing(self.table.model, scripted=False)
        if settings.no_model:
            return "Turned off by --no-model."
        limits = {key: getattr(self.table, key) for key in _LIMITS if getattr(settings, key) is None}
        settings = settings.but(
            # Named, so that missing credentials are an error, and never a run without the model.
            model=settings.model or (DEFAULT_MODEL,),
            skills=settings.skills or (Path(self.table.skills) if self.table.skills else None),
            **limits,
        )
        # The cases layer is about to become `last`.
        runs = {key: getattr(settings, key) for key in ("baseline", "resume", "replay")}
        settings = settings.but(**{key: str(find_log(name)) for key, name in runs.items() if name})
        Logbook(settings)
        return await self._run(self.table.model, settings)

    async def _run(self, names: Sequence[str], settings: Settings) -> Work:
        plan = make_plan(names, settings)
        if plan.gate and (unscorable := next((q for q in plan.questions if q.unscorable), None)):
            raise SetupError(
                f"{unscorable.file}:{unscorable.line}: no limit passes a run with an unscorable question, "
                f"and {unscorable.id} is one: {unscorable.unscorable}."
            )
        for name in plan.paid_models:
            try:
                async with open_model(name, settings, concurrency=1):
                    pass
            except SetupError as error:
                raise SetupError(f"{error} To skip the model layer, pass --no-model.") from None
        return partial(layer_work.run, names, settings, self.progress)

    def _aimed(self, files: Sequence[QuestionFile]) -> Settings:
        """Files that name no target are for the config's, if it has just one."""
        settings = self.settings
        chosen = any(getattr(settings, way) for way in TARGET_KEYS) or any(f.target for f in files)
        return settings if chosen or len(settings.targets) != 1 else settings.but(target=(*settings.targets,))

    def _choosing(self, names: Sequence[str], *, scripted: bool) -> Settings:
        """One file may hold both kinds, and scripted cases must not raise a model's score."""
        files, questions = read_questions(names)
        wanted = [question for question in questions if bool(question.script) == scripted]
        kind = "scripted case" if scripted else "question for a model"
        if not wanted:
            raise SetupError(f"there is no {kind} in {', '.join(file.name for file in files)}.")
        only = () if len(wanted) == len(questions) else tuple(f"{q.file}:{q.id}" for q in wanted)
        return self._aimed(files).but(only=only)
