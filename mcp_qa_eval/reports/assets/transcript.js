// One question's transcripts, drawn when it is opened.

function callView(call) {
  return element(
    "div",
    { className: `call ${call.fault ?? ""}` },
    element(
      "p",
      { className: "call-head" },
      element("code", {}, marked(texts[call.tool])),
      call.fault && span(`badge ${call.fault === "refused" ? "unsure" : "fail"}`, call.fault),
      call.telling && span("tag found", "holds the answer"),
      span("caption", call.time),
    ),
    element("pre", { className: "arguments" }, marked(...indented(texts[call.arguments]))),
    element("pre", { className: "result", tabIndex: 0 }, marked(...indented(texts[call.result], call.marks))),
    call.notes.map((note) => element("p", { className: "caption" }, note)),
  );
}

function saidView({ tag, said }) {
  return element("p", { className: "said" }, tag && span("caption", tag), marked(texts[said]));
}

function stepView(step) {
  const parts = step.map((part) => ("said" in part ? saidView(part) : callView(part)));
  return element("li", {}, parts.length ? parts : span("caption", "An empty reply."));
}

function partingView(sides) {
  const sideOf = ([label, call]) => element("div", {}, span("caption", label), element("pre", {}, marked(texts[call])));
  return element("div", { className: "parting" }, sides.map(sideOf));
}

function trialView(trial, column) {
  const side = sideBySide && span("side-name", `${columns[column]} `);
  const tags = [trial.reused && span("tag", "reused"), trial.confirms && span("tag", "asked again, not scored")];
  const title = element("h4", {}, side, `Trial ${trial.number} `, badge(trial.outcome), tags);
  if (trial.outcome === "missing") return [title];
  const checks = trial.checks.map(([outcome, check, reason]) =>
    element("li", {}, badge(outcome), element("span", {}, element("b", {}, marked(texts[check])), " ", marked(texts[reason]))),
  );
  return [
    title,
    element("div", { className: `why ${trial.outcome}` }, factList([...trial.why, ...trial.facts]), trial.parting && partingView(trial.parting)),
    element("ul", { className: "checks" }, checks),
    element("ol", { className: "steps" }, trial.steps.map(stepView)),
  ];
}

function scrollToMarks(view) {
  for (const result of view.querySelectorAll(".result")) {
    const mark = result.querySelector("mark.match") ?? result.querySelector("mark");
    if (mark) result.scrollTop = mark.offsetTop - result.clientHeight / 2;
  }
}

// `onChoice` is told the column and the trial whenever the reader picks another.
function sideView(question, column, first, onChoice) {
  const side = question.sides[column];
  const head = element("div", { className: "pane-head" }, sideBySide && element("h3", {}, columns[column]));
  if (!side?.trials.length) {
    head.append(side ? element("div", { className: `why ${side.status}` }, factList(side.facts)) : "Not in this shard.");
    return element("div", { className: "pane" }, head);
  }
  const view = element("div", { className: "trial" });
  function show(trial) {
    buttons.forEach((button, n) => (button.ariaPressed = side.trials[n] === trial));
    view.replaceChildren(...trialView(trial, column));
  }
  const choose = (trial) => () => {
    show(trial);
    onChoice(column, trial);
    scrollToMarks(view);
  };
  const buttons = side.trials.map((trial) => trialButton(trial, { onclick: choose(trial) }));
  if (buttons.length > 1 || sideBySide) head.append(element("div", { className: "cells", role: "group", ariaLabel: "Trials" }, buttons));
  show(first);
  return element("div", { className: "pane" }, head, view);
}

function aboutQuestion(question) {
  const bySide = (what, text) => question.sides.map((side, n) => [`${columns[n]} ${what}`, side[text]]);
  const facts = [
    ...(question.tags.includes("reworded") ? bySide("asked", "prompt") : []),
    ...(question.tags.includes("answer changed") ? bySide("expected", "expected") : [["Expected", question.expected]]),
    ["File", question.file],
    ["Category", question.category],
  ];
  return [element("p", { className: "prompt" }, marked(texts[question.prompt])), factList(facts.filter(([, text]) => text !== null))];
}
