// The grid of questions by trials, with its filters and search.

const ROWS_AT_ONCE = 100;
const TAGS = { differs: "Differs", flaky: "Flaky", reused: "Reused", "held out": "Held out" };

const body = byId("grid").tBodies[0];
const trialsOf = (question) => question.sides.flatMap((side) => side?.trials ?? []);
const urgency = (question) => Object.keys(STATES).indexOf(question.status) - 10 * question.tags.includes("differs");
const ranked = [...questions].sort((a, b) => urgency(a) - urgency(b));
const fitsFilter = (question, name) => !name || question.status === name || question.tags.includes(name);
let filter = "";
let matching = ranked;
let lowered;

function* textsOf(question) {
  yield* [question.label, question.prompt, question.expected, question.file, question.category];
  for (const side of question.sides) yield* side?.facts.map(([, text]) => text) ?? [];
  for (const trial of trialsOf(question).filter((each) => each.steps)) {
    yield* [...trial.why, ...trial.facts].map(([, text]) => text);
    yield* trial.checks.flatMap(([, ...words]) => words);
    yield* trial.steps.flat().flatMap((part) => [part.said, part.tool, part.arguments, part.result]);
  }
}

function searchFor(query) {
  if (!query) return () => true;
  lowered ??= texts.map((text) => text.toLowerCase());
  const hits = lowered.map((text) => text.includes(query));
  return (question) => [...textsOf(question)].some((text) => hits[text]);
}

function sideCell(question, side, name) {
  const open = (trial) => () => openQuestion(question, matching, trial);
  const cells = side?.trials.map((trial) => trialButton(trial, { tabIndex: -1, onclick: open(trial) })) ?? [];
  const cause = side?.trials.find((trial) => trial.cause != null)?.cause;
  return element(
    "td",
    { className: "trials" },
    sideBySide && span("column-name caption", name),
    element(
      "div",
      { className: "cells" },
      cells,
      cells.length > 1 && span("caption", side.passed),
      cause != null && span("caption", texts[cause]),
    ),
    side && !cells.length && sideBySide && badge(side.status),
  );
}

function row(question) {
  const wrong = question.sides.find((side) => ["fail", "stale"].includes(side?.status));
  const whose = sideBySide ? `${columns[question.sides.indexOf(wrong)]} ` : "";
  const skipped = question.status === "unscorable" && texts[question.sides[0].facts[0][1]];
  const answer = (label, text) => texts[text] !== "-" && span("answer", `${label} `, element("b", {}, texts[text]));
  return element(
    "tr",
    {},
    element("td", { className: "status" }, badge(question.status)),
    element(
      "th",
      { scope: "row" },
      element(
        "button",
        { className: "question", onclick: () => openQuestion(question, matching) },
        span("label", texts[question.label]),
        " ",
        texts[question.prompt],
      ),
      element(
        "p",
        { className: "caption answers" },
        answer("expected", question.expected),
        wrong && answer(whose + (wrong.status === "stale" ? "now gives" : "got"), wrong.got),
        skipped && span("answer", skipped),
        question.tags.map((tag) => span("tag", tag)),
      ),
    ),
    question.sides.map((side, n) => sideCell(question, side, columns[n])),
  );
}

function showMore() {
  body.append(...matching.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(row));
  byId("more").hidden = body.rows.length === matching.length;
  byId("shown").textContent = matching.length
    ? `Showing ${body.rows.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}`
    : "No question matches.";
}

function redraw() {
  const [cause, category] = [byId("cause").value, byId("category").value];
  const found = searchFor(byId("search").value.trim().toLowerCase());
  matching = ranked.filter(
    (question) =>
      fitsFilter(question, filter) &&
      (!category || String(question.category) === category) &&
      (!cause || trialsOf(question).some((trial) => String(trial.cause) === cause)) &&
      found(question),
  );
  for (const button of byId("filters").children) button.ariaPressed = button.value === filter;
  body.replaceChildren();
  showMore();
}

function drawControls() {
  const states = Object.entries(STATES).map(([state, { name }]) => [state, name]);
  for (const [value, name] of [["", "All"], ...states, ...Object.entries(TAGS)]) {
    const total = questions.filter((question) => fitsFilter(question, value)).length;
    const onclick = () => {
      filter = value;
      redraw();
    };
    if (total) byId("filters").append(element("button", { value, onclick }, `${name} `, span("total", String(total))));
  }
  const trials = questions.flatMap(trialsOf);
  const choices = { cause: trials.map((trial) => trial.cause), category: questions.map((question) => question.category) };
  for (const [id, found] of Object.entries(choices)) {
    const options = [...new Set(found)].filter((text) => text != null).map((text) => new Option(texts[text], text));
    byId(id).append(new Option(`Any ${id}`, ""), ...options);
    Object.assign(byId(id), { hidden: !options.length, onchange: redraw });
  }
  const headings = ["Result", "Question", ...(sideBySide ? columns : ["Trials"])];
  byId("grid").tHead.append(element("tr", {}, headings.map((name) => element("th", { scope: "col" }, name))));
  const key = (className, sign, name) => span("key", span(`cell ${className}`, sign), name);
  const outcomes = [...new Set(trials.map((trial) => trial.outcome))];
  byId("legend").append(...outcomes.map((outcome) => key(outcome, STATES[outcome].sign, STATES[outcome].name)));
  if (trials.some((trial) => trial.reused)) byId("legend").append(key("pass reused", "✓", "Reused"));
}

// A row is one tab stop; the arrow keys reach its trials and its neighbours.
body.onkeydown = (event) => {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!move || event.altKey || event.metaKey) return;
  const here = event.target.closest("tr");
  const buttons = (line) => [...(line?.querySelectorAll("button") ?? [])];
  const there = buttons(body.rows[here.sectionRowIndex + move[0]]);
  there[Math.min(buttons(here).indexOf(event.target) + move[1], there.length - 1)]?.focus();
  event.preventDefault();
};

document.onkeydown = (event) => {
  if (event.key !== "/" || dialog.open || event.target === byId("search")) return;
  byId("search").focus();
  event.preventDefault();
};

function followLink() {
  const question = questions.find(({ position }) => location.hash === `#question-${position}`);
  if (question) openQuestion(question, ranked);
}

byId("search").oninput = redraw;
byId("more").onclick = () => {
  const next = body.rows.length;
  showMore();
  body.rows[next].querySelector("button").focus();
};
window.onhashchange = followLink;
drawControls();
redraw();
followLink();
