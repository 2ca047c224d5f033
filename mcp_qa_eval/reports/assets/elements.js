// The scripts are joined into one module, in the order that html.py gives.
// Text from the payload only ever becomes a text node.

const { statusHeading, columns, questions, texts } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const sideBySide = columns.length > 1;
const trialsOf = (question) => question.sides.flatMap((side) => side?.trials ?? []);

// The most urgent first.
const STATES = {
  worse: { sign: "▼", name: "Worse" },
  better: { sign: "▲", name: "Better" },
  broken: { sign: "⊘", name: "Broken" },
  fail: { sign: "✕", name: "Failed" },
  stale: { sign: "≠", name: "Stale" },
  error: { sign: "!", name: "Error" },
  unscorable: { sign: "–", name: "Unscorable" },
  missing: { sign: "·", name: "Not run" },
  pass: { sign: "✓", name: "Passed" },
  same: { sign: "=", name: "Same" },
};

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);
const badge = (state) => span(`badge ${state}`, `${STATES[state].sign} ${STATES[state].name}`);

function factList(facts) {
  const rows = facts.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, marked(texts[text]))]);
  return element("dl", { className: "facts" }, rows);
}

function trialButton(trial, properties) {
  const { sign, name } = STATES[trial.outcome];
  const cause = trial.cause == null ? "" : `, ${texts[trial.cause]}`;
  const title = `Trial ${trial.number}: ${name.toLowerCase()}${cause}${trial.reused ? ", reused" : ""}${trial.confirms ? ", asked again" : ""}`;
  const className = `cell ${trial.outcome}${trial.reused ? " reused" : ""}${trial.confirms ? " again" : ""}`;
  return element("button", { className, title, ariaLabel: title, ...properties }, sign);
}

byId("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
};
