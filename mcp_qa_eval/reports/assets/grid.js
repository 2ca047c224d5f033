// The grid of questions by trials, with its filters.

const ROWS_AT_ONCE = 100;
const TAGS = {
  lost: "Lost",
  differs: "Differs",
  "answer changed": "Answer changed",
  reworded: "Reworded",
  flaky: "Flaky",
  reused: "Reused",
  "held out": "Held out",
};
const EDITS = ["answer changed", "reworded"];
const FIELDS = ["cause", "category", "search"];

// A question is in every state that one of its sides or trials is in, but has passed only if all of them have.
for (const question of questions) {
  const found = [...question.sides.filter(Boolean).map((side) => side.status), ...trialsOf(question).map((trial) => trial.outcome)];
  const faults = found.filter((state) => state !== "pass");
  question.states = new Set([question.status, ...(faults.length ? faults : ["pass"]), ...question.tags]);
  question.urgency = Object.keys(STATES).findIndex((state) => question.states.has(state)) - 10 * (question.states.has("differs") || question.states.has("lost"));
}

const body = byId("grid").tBodies[0];
const ranked = [...questions].sort((a, b) => a.urgency - b.urgency);
const fitsFilter = (question, name) => !name || question.states.has(name);
const hasCause = (trial) => texts[trial.cause] === byId("cause").value;
let filter = "";
let matching = ranked;

// The trials that best show what the reader is looking for, or else what went wrong.
function telling(trials) {
  const wishes = [
    hasCause,
    (trial) => trial.outcome === filter,
    ...terms.map((term) => (trial) => holds(term, textsOfTrial(trial))),
    ...["fail", "error", "pass"].map((outcome) => (trial) => trial.outcome === outcome),
  ];
  return wishes.reduce((left, wish) => (left.some(wish) ? left.filter(wish) : left), trials);
}

function sideCell(question, side, column) {
  const trials = side?.trials ?? [];
  const cells = trials.map((trial) => trialButton(trial, { tabIndex: -1, onclick: () => openFromList(question, column, trial) }));
  const causes = [...new Set(trials.map((trial) => texts[trial.cause]))].filter(Boolean);
  return element(
    "td",
    { className: "trials" },
    sideBySide && span("column-name caption", columns[column]),
    element("div", { className: "cells" }, cells, cells.length > 1 && span("caption", side.passed)),
    causes.length > 0 && element("p", { className: "caption" }, causes.join(", ")),
    side && !cells.length && sideBySide && badge(side.status),
  );
}

function answers(question) {
  const answer = (label, text) => texts[text] !== "-" && span("answer", `${label} `, element("b", {}, marked(texts[text])));
  const changed = question.tags.includes("answer changed");
  const ofSide = (side, column) => {
    if (!side) return [];
    const whose = sideBySide ? `${columns[column]} ` : "";
    const [failed] = telling(side.trials.filter((trial) => trial.outcome === "fail"));
    return [
      changed && answer(`${whose}expected`, side.expected),
      side.derived !== null && answer(`${whose}now gives`, side.derived),
      // A trial can give the right answer and fail another check.
      failed && failed.got !== side.expected && answer(`${whose}got`, failed.got),
    ];
  };
  return [!changed && answer("expected", question.expected), ...question.sides.flatMap(ofSide)];
}

function row(question) {
  const skipped = question.status === "unscorable" && texts[question.sides[0].facts[0][1]];
  const match = excerpt(question);
  return element(
    "tr",
    {},
    element("td", { className: "status" }, badge(question.status)),
    element(
      "th",
      { scope: "row" },
      element(
        "button",
        { className: "question", onclick: () => openFromList(question) },
        span("label", marked(texts[question.label])),
        " ",
        marked(texts[question.prompt]),
      ),
      element(
        "p",
        { className: "caption answers" },
        answers(question),
        skipped && span("answer", skipped),
        question.tags.map((tag) => span(EDITS.includes(tag) ? "tag edit" : "tag", tag)),
      ),
      match && element("p", { className: "caption excerpt" }, marked(match)),
    ),
    question.sides.map((side, column) => sideCell(question, side, column)),
  );
}

function showMore() {
  body.append(...matching.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(row));
  byId("more").hidden = body.rows.length === matching.length;
  byId("shown").textContent = matching.length
    ? `Showing ${body.rows.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}`
    : "No question matches.";
}

function focusRow(index) {
  while (body.rows.length <= index) showMore();
  body.rows[index]?.querySelector(".question").focus();
}

// Kept in the history. A browser would restore the fields itself, but too late to be drawn, and not the filter.
const listState = () => ({ filter, ...Object.fromEntries(FIELDS.map((id) => [id, byId(id).value])) });

function restoreList() {
  filter = history.state?.filter ?? "";
  for (const id of FIELDS) byId(id).value = history.state?.[id] ?? "";
  // The report may have been written anew since, without that choice.
  if (!questions.some((question) => fitsFilter(question, filter))) filter = "";
  for (const select of [byId("cause"), byId("category")]) select.selectedIndex = Math.max(select.selectedIndex, 0);
}

function redraw() {
  const { cause, category, search } = listState();
  setSearch(search);
  matching = searched(
    ranked.filter(
      (question) =>
        fitsFilter(question, filter) &&
        (!category || texts[question.category] === category) &&
        (!cause || trialsOf(question).some(hasCause)),
    ),
  );
  for (const button of byId("filters").children) button.ariaPressed = button.value === filter;
  body.replaceChildren();
  showMore();
  history.replaceState({ ...history.state, ...listState() }, "");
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
    const options = [...new Set(found)].filter((text) => text != null).map((text) => new Option(texts[text], texts[text]));
    byId(id).append(new Option(`Any ${id}`, ""), ...options);
    Object.assign(byId(id), { hidden: !options.length, onchange: redraw });
  }
  const headings = [statusHeading, "Question", ...(sideBySide ? columns : ["Trials"])];
  byId("grid").tHead.append(element("tr", {}, headings.map((name) => element("th", { scope: "col" }, name))));
  const key = (className, sign, name) => span("key", span(`cell ${className}`, sign), name);
  const outcomes = [...new Set(trials.map((trial) => trial.outcome))];
  byId("legend").append(...outcomes.map((outcome) => key(outcome, STATES[outcome].sign, STATES[outcome].name)));
  if (trials.some((trial) => trial.reused)) byId("legend").append(key("pass reused", "✓", "Reused"));
  if (trials.some((trial) => trial.confirms)) byId("legend").append(key("fail again", "✕", "Asked again, not scored"));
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

byId("search").oninput = redraw;
byId("more").onclick = () => focusRow(body.rows.length);
drawControls();
restoreList();
redraw();
