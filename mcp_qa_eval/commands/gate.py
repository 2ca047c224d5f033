"""Runs the release gate's layers in order, and stops at the first that does not pass."""

import logging
import re
import tomllib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter

from pydantic import StrictBool

from mcp_qa_eval.commands import gate_layers as layers
from mcp_qa_eval.commands.agents import check_programs
from mcp_qa_eval.commands.gating import saved_contract
from mcp_qa_eval.commands.plan import plan_run
from mcp_qa_eval.commands.run import Progress
from mcp_qa_eval.commands.tools import one_target
from mcp_qa_eval.commands.validate import read_files, select_questions
from mcp_qa_eval.commands.verify import plan_verify
from mcp_qa_eval.config.settings import CONFIG_FILE, NAMED_RUNS, GateSettings, Settings, Words
from mcp_qa_eval.core.baseline import Contract
from mcp_qa_eval.core.errors import EvalError, SetupError
from mcp_qa_eval.core.files import bundled_folder, read_text, user_path
from mcp_qa_eval.core.process import find_program
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import did_you_mean
from mcp_qa_eval.core.validation import validated
from mcp_qa_eval.lint.rules import read_options
from mcp_qa_eval.models.api_model import open_models
from mcp_qa_eval.results.gate import Checklist, LayerResult
from mcp_qa_eval.suite.skills import find_skill_files
from mcp_qa_eval.targets.choose import choose_targets
from mcp_qa_eval.targets.process import split_command
from mcp_qa_eval.targets.spec import Command

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[LayerResult]] | LayerResult
"""What a layer does, or its result if it is skipped."""

_SHELL_SYNTAX = re.compile(r"&&?|\|\|?|\d?[<>].*|;")
_LIMITS = tuple(GateSettings.model_fields)
_FOR_THE_MODEL_ALONE = ("log", "resume", "replay", *_LIMITS)

_EXAMPLE = """
  [gate]
  tests = "pytest -q"
  lint = true
  cases = "cases.yaml"
  verify = "eval.xml"
  model = "eval.xml"
  baseline = "baseline.json"
  min_score = 0.9"""


class GateTable(GateSettings):
    tests: Command = ()
    lint: StrictBool = False
    skills: str | None = None
    cases: Words = ()
    verify: Words = ()
    require_proofs: StrictBool = False
    model: Words = ()


async def run_gate(settings: Settings, *, progress: Progress | None = None) -> Checklist:
    """Raises `SetupError`, before any layer runs, for whatever can be found wrong without a server."""
    results: list[LayerResult] = []
    for name, work in (await _plan_layers(settings, progress)).items():
        if isinstance(work, LayerResult):
            results.append(replace(work, name=name))
        elif any(result.exit_status for result in results):
            results.append(LayerResult(None, "Not reached.", name=name))
        else:
            results.append(await _run_layer(name, work))
    return Checklist(tuple(results))


async def _run_layer(name: str, work: Callable[[], Awaitable[LayerResult]]) -> LayerResult:
    log.info("Running the %s layer.", name)
    started = perf_counter()
    try:
        result = await work()
    except EvalError as error:
        result = LayerResult(error.status, str(error))
    return replace(
        result,
        name=name,
        seconds=perf_counter() - started,
        summary=redact(result.summary),
        details=tuple(map(redact, result.details)),
        news=[(label, redact(text)) for label, text in result.news],
        look=result.look and redact(result.look),
    )


async def _plan_layers(settings: Settings, progress: Progress | None) -> dict[str, Work]:
    table = read_table(settings)
    # A release is judged whole, and judging it changes no file.
    whole = settings.but(only=(), shard=(1, 1), pin=False)
    limits = {key: getattr(table, key) for key in _LIMITS if getattr(settings, key) is None}
    planner = _Planner(table, whole.with_defaults(limits), progress)
    planned: dict[str, Work] = {}
    faults: dict[str, str] = {}
    for name in ("tests", "lint", "skills", "cases", "verify", "model"):
        try:
            # A baseline's tools are checked unless `lint` is turned off.
            configured = getattr(table, name) or (name == "lint" and name not in settings.gate)
            planned[name] = await getattr(planner, name)() if configured else _unconfigured(name, settings)
        except SetupError as error:
            faults.setdefault(str(error), name)
    if faults:
        raise SetupError("\n".join(f"The {name} layer: {message}" for message, name in faults.items()))
    return planned


def _unconfigured(name: str, settings: Settings) -> LayerResult:
    if name in settings.gate:
        return LayerResult(None, "Turned off in the config.")
    return LayerResult(None, f"Not configured: [gate] has no `{name}`.", configured=False)


class _Planner:
    """One method for each layer, named as its key."""

    def __init__(self, table: GateTable, settings: Settings, progress: Progress | None) -> None:
        self.table = table
        self.settings = settings
        self.progress = progress
        self._read = cache(read_files)  # Layers often share files, whose warnings should come once.

    async def tests(self) -> Work:
        folder = config_of(self.settings).parent
        words = split_command(self.table.tests, folder)
        # Passed on as an argument, `&& more tests` would be ignored, and could never fail.
        if isinstance(self.table.tests, str) and any(
            _SHELL_SYNTAX.fullmatch(word) or (word.endswith(";") and " " not in word) for word in words
        ):
            raise SetupError('the command runs with no shell. For one, write tests = ["sh", "-c", "a && b"].')
        find_program(words[0], folder, {})
        return partial(layers.tests, words, folder)

    async def lint(self) -> Work:
        baseline = None if self.settings.baseline == "first" else saved_contract(self.settings)
        if not self.table.lint and not isinstance(baseline, Contract):
            return LayerResult(None, baseline) if baseline else _unconfigured("lint", self.settings)
        options = read_options(self.settings.lint)
        named = (self.table.cases, self.table.verify, self.table.model)
        groups = [self._read(names) for names in named if names] or [[]]
        if not self.table.lint and isinstance(baseline, Contract):
            every = choose_targets(self._with_target(groups[-1]), groups[-1])
            return partial(layers.contract, every, options, self.settings, baseline)
        targets = [one_target(self._with_target(files), files) for files in groups]
        # Otherwise lint would check one server, and the cases another.
        if len(names := dict.fromkeys(target.name for target in targets)) > 1:
            raise SetupError(
                f"it takes one target, and the other layers use {' and '.join(names)}. "
                "Choose one with `target` at the top of the config."
            )
        settings = self._with_target(groups[0])
        if groups[0] and targets[0].name == groups[0][0].target:
            settings = settings.but(target=(targets[0].name,))
        return partial(layers.lint, targets[0], options, settings, baseline)

    async def skills(self) -> Work:
        read_options(self.settings.lint)
        folder = Path(self.table.skills or "")
        find_skill_files(folder)
        return partial(layers.skills, folder, self.settings)

    async def cases(self) -> Work:
        settings = (
            self._selecting(self.table.cases, scripted=True)
            .without_a_model()
            .but(repeat=1, **dict.fromkeys(_FOR_THE_MODEL_ALONE))
        )
        return await self._run(self.table.cases, settings)

    async def verify(self) -> Work:
        files = self._read(self.table.verify)
        plan = plan_verify(files, self._with_target(files))
        return partial(layers.verify, plan, self.table.verify, self.table.require_proofs)

    async def model(self) -> Work:
        settings = self._selecting(self.table.model, scripted=False)
        if settings.no_model:
            return LayerResult(None, "Turned off by --no-model.")
        settings = settings.needing_a_model().but(
            skills=settings.skills or (Path(self.table.skills) if self.table.skills else None),
        )
        return await self._run(self.table.model, settings)

    async def _run(self, names: tuple[str, ...], settings: Settings) -> Work:
        plan = plan_run(self._read(names), settings)
        if plan.header.gate and (
            unscorable := next((q for q in plan.header.questions if q.unscorable), None)
        ):
            raise SetupError(
                f"{unscorable.file}:{unscorable.line}: no limit passes a run with an unscorable question, "
                f"and {unscorable.id} is one: {unscorable.unscorable}."
            )
        try:
            async with open_models(plan.paid_models, settings):
                await check_programs(plan.programs)
        except SetupError as error:
            raise SetupError(f"{error} To skip the model layer, pass --no-model.") from None
        return partial(layers.run, plan, self.progress)

    def _with_target(self, files: Sequence[QuestionFile]) -> Settings:
        """Files that name no target are for the config's, if it has just one."""
        settings = self.settings
        chosen = settings.gives_target or any(f.target for f in files)
        return settings if chosen or len(settings.targets) != 1 else settings.but(target=(*settings.targets,))

    def _selecting(self, names: tuple[str, ...], *, scripted: bool) -> Settings:
        """One file may hold both kinds, and scripted cases must not raise a model's score."""
        files = self._read(names)
        questions = select_questions(files)
        wanted = [question for question in questions if bool(question.script) == scripted]
        kind = "scripted case" if scripted else "question for a model"
        if not wanted:
            raise SetupError(f"there is no {kind} in {', '.join(file.name for file in files)}.")
        only = () if len(wanted) == len(questions) else tuple(f"{q.file}:{q.id}" for q in wanted)
        return self._with_target(files).but(only=only)


def config_of(settings: Settings) -> Path:
    return settings.config or CONFIG_FILE


def read_table(settings: Settings) -> GateTable:
    """With its paths taken from the config's folder."""
    config = config_of(settings)
    if not settings.gate:
        raise SetupError(
            f"There is no [gate] table in {config}. Add one, with the layers you have:{_EXAMPLE}"
        )
    for key in (key.replace("-", "_") for key in settings.gate):
        if key in Settings.model_fields and key not in GateTable.model_fields:
            raise SetupError(
                f"{config}, [gate] {key}: that is a setting of every command. "
                "Move it above the config's first table."
            )
    table = validated(
        GateTable, settings.gate, name_of=lambda key: f"{config}, [gate] {key}", where=f"{config}, [gate]"
    )
    _check_limits(table, config)
    folder, baseline = config.parent, table.baseline
    return table.but(
        skills=table.skills and str(folder / user_path(table.skills)),
        baseline=baseline if baseline in (None, *NAMED_RUNS) else str(folder / user_path(baseline or "")),
        **{key: _files(getattr(table, key), key, config) for key in ("cases", "verify", "model")},
    )


def _check_limits(table: GateTable, config: Path) -> None:
    """A limit that is written down must be one that is kept."""
    top = {key.replace("-", "_") for key in tomllib.loads(read_text(config))} if config.is_file() else set()
    for key in (key for key in GateSettings.model_fields if key in table.model_fields_set):
        if key in top:
            raise SetupError(f"{config} sets {key} both at its top and in [gate]. Keep one.")
        if not table.model and key != "baseline":
            raise SetupError(f"{config}, [gate] {key}: it limits the model layer. Name its files in `model`.")
    if table.require_proofs and not table.verify:
        raise SetupError(f"{config}, [gate] require_proofs: name the files that need them in `verify`.")


def _files(names: Sequence[str], key: str, config: Path) -> tuple[str, ...]:
    def find(name: str) -> str:
        folders = (config.parent, config.parent / "questions", bundled_folder("questions"))
        for folder in folders:
            if name and (path := folder / user_path(name)).exists():
                return str(path)
        near = (file.name for folder in folders for file in folder.glob("*.*ml"))
        hint = did_you_mean(name, near) or " Give a question file or a list of them, relative to the config."
        raise SetupError(f"{config}, [gate] {key}: there is no file {name}.{hint}")

    return tuple(map(find, names))
