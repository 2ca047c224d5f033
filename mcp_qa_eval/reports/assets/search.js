// Finds the search's terms in questions and transcripts, and marks them.

const MOST_MARKS = 200;
const AROUND_A_MATCH = 40;
const LOOKS_LIKE_JSON = /"\s*[:,]|[{[]/;

// Each has a pattern, and says which of the payload's texts hold it.
let terms = [];

// Words may stand anywhere. JSON is one term with any spacing, since it is shown indented but stored as it came.
function setSearch(query) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const sources = LOOKS_LIKE_JSON.test(query)
    ? [query.match(/[{}[\],:]|[^\s{}[\],:]+/g).map(literal).join("\\s*")]
    : (query.match(/\S+/g) ?? []).map(literal);
  terms = sources.map((source) => {
    const pattern = new RegExp(source, "gi");
    return { pattern, hits: texts.map((text) => text.search(pattern) >= 0) };
  });
}

const holds = (term, some) => some.some((text) => term.hits[text]);
const textsOfFacts = (facts) => facts.map(([, text]) => text);

function textsOfTrial(trial) {
  if (!trial.steps) return [];
  return (trial.texts ??= [
    ...trial.steps.flat().flatMap((part) => ("said" in part ? [part.said] : [part.tool, part.arguments, part.result])),
    ...textsOfFacts([...trial.why, ...trial.facts]),
    ...trial.checks.flatMap(([, ...words]) => words),
  ]);
}

function textsBehind(question) {
  const ofSide = (side) => [side.prompt, side.expected, ...textsOfFacts(side.facts), ...side.trials.flatMap(textsOfTrial)];
  return (question.texts ??= [...new Set([question.category, question.file, ...question.sides.filter(Boolean).flatMap(ofSide)])]);
}

// A term counts for most in the question itself, then in its answer. Nothing if any term is absent.
function relevance(question) {
  const places = [textsBehind(question), [question.expected], [question.label, question.prompt]];
  const scores = terms.map((term) => places.findLastIndex((place) => holds(term, place)) + 1);
  return scores.includes(0) ? 0 : scores.reduce((sum, score) => sum + score);
}

function searched(candidates) {
  if (!terms.length) return candidates;
  const scored = candidates.map((question) => [question, relevance(question)]).filter(([, score]) => score);
  return scored.sort((a, b) => b[1] - a[1]).map(([question]) => question);
}

// The surroundings of a match that the question's row would not show otherwise.
function excerpt(question) {
  const term = terms.find((each) => !holds(each, [question.label, question.prompt, question.expected]));
  if (!term) return null;
  const text = texts[textsBehind(question).find((each) => term.hits[each])];
  const [{ 0: found, index }] = text.matchAll(term.pattern);
  const [start, end] = [Math.max(index - AROUND_A_MATCH, 0), index + found.length + AROUND_A_MATCH];
  return (start ? "…" : "") + text.slice(start, end) + (end < text.length ? "…" : "");
}

// The text as nodes, with marks on the search's terms and on `answers`, which are [start, end] pairs.
function marked(text, answers = []) {
  const matches = terms.flatMap(({ pattern }) => [...text.matchAll(pattern)].slice(0, MOST_MARKS));
  const spans = [...matches.map(({ 0: found, index }) => [index, index + found.length, "match"]), ...answers];
  const pieces = [];
  let done = 0;
  for (const [start, end, className = ""] of spans.sort((a, b) => a[0] - b[0])) {
    if (end <= done) continue;
    pieces.push(text.slice(done, start), element("mark", { className }, text.slice(Math.max(start, done), end)));
    done = end;
  }
  return [...pieces, text.slice(done)];
}
