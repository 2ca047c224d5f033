// One question's transcripts, drawn when it is opened.

const dialog = byId("detail");
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]\s*/g;

function isOneLineOfJson(text) {
  try {
    return !text.includes("\n") && typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

// Only white space changes, so every value reads as the model saw it. Gives [start, end, replacement] edits.
function indentation(text) {
  if (text.length < 80 || !isOneLineOfJson(text)) return [];
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, 20));
  return [...text.matchAll(JSON_TOKEN)].flatMap(({ 0: token, index }) => {
    const sign = token.trimEnd();
    if (sign.length > 1) return [];
    depth += "{[".includes(sign) - "}]".includes(sign);
    const spaced = sign === ":" ? ": " : "}]".includes(sign) ? newLine() + sign : sign + newLine();
    return [[index, index + token.length, spaced]];
  });
}

function resultText(text, marks) {
  const edits = indentation(text);
  function between(from, to) {
    let written = "";
    for (const [start, end, replacement] of edits) {
      if (start < from || end > to) continue;
      written += text.slice(from, start) + replacement;
      from = end;
    }
    return written + text.slice(from, to);
  }
  let done = 0;
  const pieces = marks.flatMap(([start, end]) => {
    const before = between(done, start);
    done = end;
    return [before, element("mark", {}, text.slice(start, end))];
  });
  return element("pre", { className: "result", tabIndex: 0 }, pieces, between(done, text.length));
}

function callView(call) {
  return element(
    "div",
    { className: `call ${call.fault ?? ""}` },
    element(
      "p",
      { className: "call-head" },
      element("code", {}, texts[call.tool]),
      call.fault && span(`badge ${call.fault === "refused" ? "unsure" : "fail"}`, call.fault),
      call.telling && span("tag found", "holds the expected answer"),
      span("caption", call.time),
    ),
    element("pre", { className: "arguments" }, texts[call.arguments]),
    resultText(texts[call.result], call.marks),
    call.notes.map((note) => element("p", { className: "caption" }, note)),
  );
}

function stepView(step) {
  const parts = step.map((part) => ("said" in part ? element("p", { className: "said" }, texts[part.said]) : callView(part)));
  return element("li", {}, parts.length ? parts : span("caption", "An empty reply."));
}

function trialView(trial) {
  const title = element("h4", {}, `Trial ${trial.number} `, badge(trial.outcome), trial.reused && span("tag", "reused"));
  if (trial.outcome === "missing") return [title];
  const checks = trial.checks.map(([outcome, name, reason]) =>
    element("li", {}, badge(outcome), element("span", {}, element("b", {}, texts[name]), " ", texts[reason])),
  );
  return [
    title,
    element("div", { className: `why ${trial.outcome}` }, factList([...trial.why, ...trial.facts])),
    element("ul", { className: "checks" }, checks),
    element("ol", { className: "steps" }, trial.steps.map(stepView)),
  ];
}

function scrollToMarks(view) {
  for (const result of view.querySelectorAll(".result")) {
    const mark = result.querySelector("mark");
    if (mark) result.scrollTop = mark.offsetTop - result.clientHeight / 2;
  }
}

function sideView(side, name, wanted) {
  const pane = element("div", { className: "pane" }, sideBySide && element("h3", {}, name));
  if (!side?.trials.length) {
    pane.append(side ? element("div", { className: `why ${side.status}` }, factList(side.facts)) : "Not in this shard.");
    return pane;
  }
  const view = element("div");
  function show(trial) {
    buttons.forEach((button, n) => (button.ariaPressed = side.trials[n] === trial));
    view.replaceChildren(...trialView(trial));
    scrollToMarks(view);
  }
  const buttons = side.trials.map((trial) => trialButton(trial, { onclick: () => show(trial) }));
  if (buttons.length > 1) pane.append(element("div", { className: "cells", role: "group", ariaLabel: "Trials" }, buttons));
  pane.append(view);
  const withOutcome = (outcome) => side.trials.find((trial) => trial.outcome === outcome);
  show(side.trials.includes(wanted) ? wanted : (withOutcome("fail") ?? withOutcome("error") ?? side.trials[0]));
  return pane;
}

function openQuestion(question, neighbours, trial) {
  const about = [["Expected", question.expected], ["File", question.file], ["Category", question.category]];
  byId("detail-title").replaceChildren(badge(question.status), ` Question ${texts[question.label]}`);
  byId("detail-body").replaceChildren(
    element("p", { className: "prompt" }, texts[question.prompt]),
    factList(about.filter(([, text]) => text !== null)),
    element("div", { className: "panes" }, question.sides.map((side, n) => sideView(side, columns[n], trial))),
  );
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    const neighbour = neighbours[neighbours.indexOf(question) + step];
    if (!neighbour && document.activeElement === byId(id)) byId("close").focus();
    Object.assign(byId(id), { disabled: !neighbour, onclick: () => openQuestion(neighbour, neighbours) });
  }
  dialog.classList.toggle("wide", sideBySide);
  if (!dialog.open) {
    dialog.showModal();
    // Not `autofocus`, which the browser also tries at its first paint, and complains of if a key came first.
    byId("close").focus();
  }
  dialog.scrollTop = 0;
  scrollToMarks(dialog);
  history.replaceState(null, "", `#question-${question.position}`);
}

byId("close").onclick = () => dialog.close();
dialog.onclose = () => dialog.open || history.replaceState(null, "", location.href.split("#")[0]);
