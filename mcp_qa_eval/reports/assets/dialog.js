// The dialog, and the address that says what it shows: #question-ID&trial=3&side=Second.
// Opening it adds one entry to the history, and closing it goes back, so Back and Close do the same.

const dialog = byId("detail");
const LINK = "#question-";
const listAddress = () => location.href.split("#")[0];

// While it is open: the question shown, those that Next goes through, and the question and element that opened it.
let visit = null;

function address(question, column, trial) {
  const side = sideBySide ? `&side=${encodeURIComponent(columns[column])}` : "";
  return LINK + encodeURIComponent(texts[question.label]) + (trial ? `&trial=${trial.number}` : "") + side;
}

function tellingColumn(question) {
  const refuted = question.sides.findIndex((side) => ["stale", "broken"].includes(side?.status));
  const best = telling(trialsOf(question));
  if (refuted >= 0 && (filter === question.sides[refuted].status || best[0]?.outcome === "pass")) return refuted;
  const trial = best.at(question.status === "worse" ? -1 : 0);
  return question.sides.findIndex((side) => side && (!trial || side.trials.includes(trial)));
}

function showQuestion(question, column = tellingColumn(question), trial = null) {
  const firsts = question.sides.map((side, n) => (n === column && trial) || telling(side?.trials ?? [])[0]);
  const panes = firsts.map((first, n) => sideView(question, n, first, choose));
  function choose(column, trial) {
    panes.forEach((pane, n) => pane.classList.toggle("chosen", n === column));
    history.replaceState(history.state, "", listAddress() + address(question, column, trial));
  }
  choose(column, firsts[column]);
  byId("detail-title").replaceChildren(badge(question.status), ` Question ${texts[question.label]}`);
  byId("detail-body").replaceChildren(...aboutQuestion(question), element("div", { className: "panes" }, panes));

  visit ??= { neighbours: matching.includes(question) ? matching : ranked, first: question, opener: document.activeElement };
  Object.assign(visit, { question, closed: false });
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    const neighbour = visit.neighbours[visit.neighbours.indexOf(question) + step];
    if (!neighbour && document.activeElement === byId(id)) byId("close").focus();
    Object.assign(byId(id), { disabled: !neighbour, onclick: () => showQuestion(neighbour) });
  }
  byId("not-found").hidden = true;
  if (!dialog.open) {
    dialog.showModal();
    // Not `autofocus`, which the browser also tries at its first paint, and complains of if a key came first.
    byId("close").focus();
  }
  dialog.scrollTop = 0;
  if (panes[column].offsetTop > panes[0].offsetTop) panes[column].scrollIntoView();
  scrollToMarks(dialog);
  if (excerpt(question)) panes[column].querySelector("mark.match")?.scrollIntoView({ block: "center" });
}

function openFromList(question, column, trial) {
  history.pushState({ ...listState(), afterList: true }, "");
  showQuestion(question, column, trial);
}

function showList() {
  if (!visit) return;
  const { question, first, opener } = visit;
  visit = null;
  dialog.close();
  if (question === first && opener.closest("main a, #grid")) opener.focus();
  else focusRow(matching.indexOf(question));
}

// The arguments for `showQuestion`, or else the name of what is not here.
function readAddress() {
  const wanted = new URLSearchParams(location.hash.replace(LINK, "id=").replaceAll("+", "%2B"));
  const [id, side, number] = ["id", "side", "trial"].map((name) => wanted.get(name));
  const question = questions.find(({ label }) => texts[label] === id);
  if (!question) return { absent: `question “${id}”` };
  const column = side === null ? tellingColumn(question) : columns.indexOf(side);
  if (column < 0) return { absent: `side “${side}”` };
  const trial = question.sides[column]?.trials.find((each) => String(each.number) === number);
  if (number !== null && !trial) return { absent: `trial ${number} of question “${id}”` };
  return { place: [question, column, trial] };
}

function followAddress() {
  if (!location.hash.startsWith(LINK)) return showList();
  const { place, absent } = readAddress();
  if (place) return showQuestion(...place);
  showList();
  history.replaceState(listState(), "", listAddress());
  Object.assign(byId("not-found"), { hidden: false, textContent: `This report has no ${absent}.` });
  window.scrollTo(0, 0);
}

window.onhashchange = () => {
  // A link makes an entry with no state.
  if (!history.state) history.replaceState({ ...listState(), afterList: !visit }, "");
  followAddress();
};

dialog.onclose = () => {
  // The event comes a frame late, so that of an earlier visit can arrive beside this one's.
  if (!visit || visit.closed || dialog.open) return;
  visit.closed = true;
  if (history.state.afterList) return history.back();
  history.replaceState(listState(), "", listAddress());
  showList();
};

// Judged where the press began, since a selection can be dragged out of the dialog.
dialog.onpointerdown = ({ clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const outside = x < left || x > right || y < top || y > bottom;
  dialog.onclick = ({ target }) => void (outside && target === dialog && dialog.close());
};

byId("close").onclick = () => dialog.close();
dialog.classList.toggle("wide", sideBySide);
followAddress();
