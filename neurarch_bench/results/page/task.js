
// Layers' names stand in backticks, which become code.
const withCode = (text) => text.split("`").map((part, position) => (position % 2 ? el("code", {}, part) : part));

function finding(message, kind, track) {
  const [found, ...rule] = message.split(" Required: ");
  const meaning = rule.length > 0 ? `Required: ${rule.join(" Required: ")}` : track?.failureKinds[kind];
  return el("li", {}, el("span", {}, withCode(found)), meaning && el("span", { class: "muted small" }, kind && `${kind} · `, withCode(meaning)));
}

function exhibitView({ title, note, failures = [], diagram, svg: plot, table: figures }) {
  // A plot is the only markup in the data. It holds no text of a user's or a contender's.
  const picture = plot && new DOMParser().parseFromString(plot, "image/svg+xml").documentElement;
  return el("section", { class: "exhibit" },
    el("h4", {}, title),
    note && el("p", { class: "muted small" }, note),
    el("ul", { class: "findings" }, failures.map((message) => finding(message))),
    diagram && diagramFigure(title, diagram),
    picture && chartFigure(picture, title),
    figures && [trackTable(title, figures), figures.note && muted(figures.note)]);
}

function turnView(title, turn, detail, track) {
  const { reply, failures, exhibits } = detail.turns[turn.at];
  return el("section", { class: "turn" },
    el("h3", {}, title && `${title}: `, verdict(turn.pass ? "PASS" : "FAIL"), `, score ${turn.score}`),
    el("ul", { class: "findings" }, failures.map(([kind, message]) => finding(message, kind, track))),
    el("div", { class: "exhibits" }, exhibits.map(exhibitView)),
    turn.toolCalls.map((call, position) => folded(`Tool call ${position + 1}`, `${call.arguments}\n\n${call.answer}`)),
    folded("The reply", reply || "(empty)", true));
}

function side(board, attempt, detail) {
  const { file, submitter, error, turns, control } = detail.attempts[attempt.task.attempts.indexOf(attempt)];
  const track = trackNamed(board.track);
  return el("section", { class: "side", "aria-label": attempt.contender },
    el("h2", {}, attempt.contender),
    el("p", { class: "muted small" }, `${capital(KINDS[kindOf(board, attempt.contender)])}, submitted by ${submitter} in ${file}`),
    error && el("p", {}, `Not scored: ${error}`),
    turns.map((turn, position) => turnView(board.turns > 1 && `Turn ${position + 1}`, turn, detail, track)),
    control.map((turn, position) => turnView(`Fresh try ${position + 1}, without feedback`, turn, detail, track)));
}

async function taskView(board, taskId, query) {
  const { tasks, systems } = await indexOf(board);
  const task = tasks.find((own) => own.id === taskId);
  if (!task) return null;
  const detail = await unpack(board.details[task.position]);
  const named = (key) => task.attempts.find((a) => a.contender === query[key] && a.nth === (parseInt(query[`${key}n`]) || 0));
  const first = named("a") ?? task.attempts.find((a) => kindOf(board, a.contender) === "model") ?? task.attempts[0];
  const second = named("b");
  const options = task.attempts.map((a, position) => [position, `${a.contender}${a.nth ? `, try ${a.nth + 1}` : ""}: ${a.status}`]);
  const show = (a, b) => { location.hash = address(board, task.id, { ...attemptQuery(a), ...attemptQuery(b, "b") }); };
  const at = (attempt) => (attempt ? task.attempts.indexOf(attempt) : "");
  const spec = detail.prompt.match(/^(?:# (?:Task|Problem)\n)?([^#\n].*)/)?.[1];
  return [
    el("p", { class: "crumbs small" }, link(address(board), `${capital(board.track)}: ${board.label}`)),
    el("h1", {}, task.id),
    muted("Family ", tasksLink(board, { family: task.family }, task.family), task.level && `, level ${task.level}`),
    spec && el("p", { class: "lead" }, spec),
    folded("The prompt", detail.prompt),
    folded("The system prompt", systems[detail.system]),
    detail.exhibits.map((own) => folded(own.title, diagramFigure(own.title, own.diagram))),
    task.attempts.length > 1 && el("div", { class: "filters wide" },
      select("Contender", options, at(first), (position) => show(task.attempts[position], second)),
      select("Compare with", [["", "None"], ...options], at(second), (position) => show(first, task.attempts[position]))),
    el("div", { class: "sides" }, [first, second].filter(Boolean).map((attempt) => side(board, attempt, detail))),
  ];
}
