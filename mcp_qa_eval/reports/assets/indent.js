// Indents long lines of JSON. Only white space changes, so every value reads as the model saw it.
// Nothing is parsed, since a long result is often cut off.

const LONG_JSON_LINE = /^([^"{[\n]*)([{[][^\n]{79,})/gm;
const JSON_STRING = /"(?:[^"\\]|\\.?)*"?/g;
const JSON_TOKEN = new RegExp(`${JSON_STRING.source}|\\{\\}|\\[\\]|[{}[\\],:]\\s*`, "g");
const DEEPEST_INDENT = 20;

function isJson(line) {
  const bare = line.replace(JSON_STRING, "").replace(/true|false|null/g, "");
  return /^[\s\d{}[\],:.eE+-]*[a-z]{0,4}$/.test(bare);
}

// Gives [start, end, replacement] edits.
function lineEdits(line, offset) {
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.max(Math.min(depth, DEEPEST_INDENT), 0));
  return [...line.matchAll(JSON_TOKEN)].flatMap(({ 0: token, index }) => {
    const sign = token.trimEnd();
    if (sign.length > 1 || sign === '"') return [];
    depth += "{[".includes(sign) - "}]".includes(sign);
    const spaced = sign === ":" ? ": " : "}]".includes(sign) ? newLine() + sign : sign + newLine();
    return [[offset + index, offset + index + token.length, spaced]];
  });
}

// The indented text, and where the [start, end] pairs of `spans` stand in it.
function indented(text, spans = []) {
  const edits = [...text.matchAll(LONG_JSON_LINE)].flatMap(({ 1: lead, 2: line, index }) =>
    isJson(line) ? lineEdits(line, index + lead.length) : [],
  );
  let [written, done] = ["", 0];
  for (const [start, end, replacement] of edits) {
    written += text.slice(done, start) + replacement;
    done = end;
  }
  const moved = (place) =>
    edits.reduce((sum, [start, end, replacement]) => sum + (end <= place ? replacement.length - (end - start) : 0), place);
  return [written + text.slice(done), spans.map((pair) => pair.map(moved))];
}
