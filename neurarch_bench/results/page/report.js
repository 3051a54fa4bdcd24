
const data = JSON.parse(document.getElementById("data").textContent);
const dialog = document.getElementById("detail");
const unique = (values) => [...new Set(values)];

function section(title, note, content, kind) {
  return el("section", { class: kind }, el("h2", {}, title), el("p", { class: "muted" }, note), content);
}

// The columns of a track that is ranked by a real number, and not by its pass rate.
function headlineColumns([first]) {
  if (!first?.headline) return [];
  const range = (e) => e.headline.interval?.map((end) => end.toFixed(1)).join(" to ") ?? "–";
  return [
    { title: first.headline.name, value: (e) => e.headline.value, show: (e) => e.headline.value.toFixed(1), class: "number" },
    { title: "Its 95% interval", value: (e) => e.headline.interval?.[0] ?? null, show: range, class: "number" },
  ];
}

function ranking(entries, owner) {
  return table("Ranking", [
    { title: "Model", value: (e) => e.model },
    { title: "Submitter", value: owner, class: "optional" },
    ...headlineColumns(entries),
    { title: "Pass rate", value: (e) => e.passRate, show: (e) => percent(e.passRate), class: "number" },
    { title: "95% interval", value: (e) => e.interval[0], show: (e) => intervalBar(e.passRate, e.interval) },
    { title: "Passed", value: (e) => e.passed, show: (e) => `${e.passed}/${e.total}`, class: "number optional" },
    { title: "Score", value: (e) => e.avgScore, show: (e) => e.avgScore.toFixed(1), class: "number" },
    { title: "Tokens per solve", value: (e) => e.tokensPerSolve, class: "number optional" },
  ], entries);
}

// A row for each key and a column for each model; `cell` gives [count, out of] or null.
function heatMap(name, keys, entries, cell) {
  const columns = entries.map((entry) => {
    const rate = (key) => { const found = cell(entry, key); return found && found[0] / found[1]; };
    return {
      title: entry.model.split("/").pop(),
      class: "number",
      value: rate,
      show: (key) => cell(entry, key)?.join("/") ?? "–",
      style: (key) => heat(rate(key) ?? 0),
    };
  });
  return table(name, [{ title: name, value: (key) => key }, ...columns], keys);
}

const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : null);

function lift(board) {
  const turns = Array.from({ length: board.turns }, (_, turn) => ({
    title: `Turn ${turn + 1}`,
    class: "number",
    value: (e) => (e.scoreByTurn ?? e.passRateByTurn)[turn],
    show: (e) => e.scoreByTurn?.[turn].toFixed(1) ?? percent(e.passRateByTurn[turn]),
    style: (e) => heat(e.passRateByTurn?.[turn] ?? e.scoreByTurn[turn] / 100),
  }));
  const gap = (title, key) => ({
    title,
    class: "number",
    value: (e) => e[key]?.[0] ?? null,
    show: (e) => (e[key] ? `${points(e[key][0])} (${points(e[key][1])} to ${points(e[key][2])})` : "–"),
  });
  const gaps = [gap("Lift over turn 1", "lift"), gap("Over fresh tries", "liftOverControl")];
  return table("Lift by turn", [{ title: "Model", value: (e) => e.model }, ...turns, ...gaps], board.byModel);
}

// A table that a track made. Cells such as "$1,200" and "4.5%" sort as the numbers that they show.
function trackTable({ title, note, header, rows }) {
  const amount = (cell) => parseFloat(String(cell).replace(/[$,]/g, ""));
  const columns = header.map((name, i) => {
    const numeric = i > 0 && rows.every((row) => row[i] === null || !Number.isNaN(amount(row[i])));
    return {
      title: name,
      class: numeric ? "number" : undefined,
      value: (row) => (numeric && row[i] !== null ? amount(row[i]) : row[i]),
      show: (row) => shown(row[i]),
    };
  });
  return section(title, note, table(title, columns, rows));
}

function attempts(board) {
  const opener = (a) => el("button", { type: "button", onclick: () => openAttempt(board, a) }, a.taskId);
  const list = table("Tasks", [
    { title: "Task", value: (a) => a.taskId, show: opener },
    { title: "Contender", value: (a) => a.contender },
    ...(board.attempts.some((a) => a.sample) ? [{ title: "Sample", value: (a) => a.sample + 1, class: "number optional" }] : []),
    { title: "Status", value: (a) => a.status, show: (a) => el("span", { class: a.status }, a.status) },
    { title: "Score", value: (a) => a.score, class: "number" },
    { title: "Tokens", value: (a) => a.tokens || null, class: "number optional" },
    { title: "Failures", value: (a) => a.categories.join(", "), class: "optional" },
  ], board.attempts, 50);
  const wanted = { contender: "", family: "", status: "" };
  let words = "";
  const matches = (a) =>
    Object.entries(wanted).every(([key, value]) => !value || a[key] === value) &&
    `${a.taskId} ${a.categories.join(" ")}`.toLowerCase().includes(words);
  const update = () => list.setRows(board.attempts.filter(matches));
  const search = el("input", {
    type: "search",
    oninput: (event) => { words = event.target.value.trim().toLowerCase(); update(); },
  });
  const choices = Object.entries({ contender: "Contender", family: "Family", status: "Status" }).map(
    ([key, label]) => select(label, unique(board.attempts.map((a) => a[key])), (v) => { wanted[key] = v; update(); }));
  return el("div", {}, el("div", { class: "filters" }, el("label", {}, "Task or failure", search), choices), list);
}

function turnView(turn, number, of) {
  const status = turn.pass ? "PASS" : "FAIL";
  // The drawings are the only markup in the data. They are ours, with every name escaped.
  const drawings = turn.svgs.map((svg) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
  return el("section", {},
    el("h3", {}, of > 1 ? `Turn ${number}: ` : "", el("span", { class: status }, status), `, score ${turn.score}`),
    el("div", { class: "turn" },
      el("div", {},
        el("ul", {}, turn.failures.map((failure) => el("li", {}, failure))),
        turn.toolCalls.map((call, i) => folded(`Tool call ${i + 1}`, `${call.arguments}\n\n${call.answer}`)),
        folded("Reply", turn.reply || "(empty)", true)),
      el("div", {}, drawings.map((drawing) => el("div", { class: "drawing", tabindex: 0 }, drawing)))));
}

async function openAttempt(board, summary) {
  const detail = await unpack(board.details[summary.detail[0]]);
  const attempt = detail.attempts[summary.detail[1]];
  dialog.replaceChildren(el("div", {},
    el("div", { class: "bar-row" },
      el("h2", { id: "detail-title" }, summary.taskId),
      el("button", { type: "button", onclick: () => dialog.close() }, "Close")),
    el("p", { class: "muted" }, `${summary.contender}, from ${attempt.run}`),
    folded("System prompt", board.systems[detail.system]),
    folded("Prompt", detail.prompt),
    attempt.turns.map((turn, i) => turnView(turn, i + 1, attempt.turns.length)),
    attempt.error ? el("p", {}, `Not scored: ${attempt.error}`) : null));
  dialog.showModal();
  dialog.scrollTop = 0;
  for (const frame of dialog.querySelectorAll(".drawing")) {
    const fault = frame.querySelector(".fault");
    if (fault) frame.scrollTop = fault.getBoundingClientRect().top - frame.getBoundingClientRect().top - 160;
  }
}

function show(board) {
  const models = board.byModel;
  const keys = (field) => unique(models.flatMap((entry) => Object.keys(entry[field])));
  const family = (e, key) => own(e.families, key) && [e.families[key].passed, e.families[key].total];
  const category = (e, key) => own(e.failureCategories, key) && [e.failureCategories[key], e.total];
  const unranked = board.incomplete.map((run) => el("li", {}, `${run.model} (${run.submitter}), ${run.run}: ${run.reason}`));
  const facts = `${shown(board.tasks)} ${board.tasks === 1 ? "task" : "tasks"} · rubric ${board.rubricVersion} · prompt ${board.promptHash.slice(0, 8)}`;
  const sections = [
    el("p", { class: "muted" }, facts),
    models.length > 0 && section("Ranking", "The mark is the pass rate, and the bar its 95% interval on a scale of 0 to 100%.",
      ranking(board.rows, (e) => e.submitter)),
    board.rows.length > models.length && section("By model", "All submitters' runs of a model, pooled.",
      ranking(models, (e) => e.submitters.join(", "))),
    ...board.tables.map(trackTable),
    unranked.length > 0 && section("Incomplete runs", "These are not ranked.", el("ul", {}, unranked)),
    models.length > 0 && board.turns > 1 && section("Lift by turn",
      "Tasks solved, or the score reached, by each turn. The lift is in points, with its paired 95% interval.", lift(board)),
    el("div", { class: "maps" }, [
      models.length > 0 && section("By family", "Attempts that passed.",
        heatMap("Family", keys("families"), models, family), "compact"),
      keys("failureCategories").length > 0 && section("Failures", "Attempts that failed so. One may fail in several ways.",
        heatMap("Category", keys("failureCategories").sort(), models, category), "compact failures"),
    ].filter(Boolean)),
    section("Tasks", "Open one for its prompt, the reply, the findings and any drawings.", attempts(board)),
  ];
  document.getElementById("content").replaceChildren(...sections.filter(Boolean));
}

const chooser = document.getElementById("board");
chooser.append(...data.boards.map((board, index) => el("option", { value: index }, board.title)));
chooser.addEventListener("change", () => show(data.boards[chooser.value]));
document.getElementById("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});
show(data.boards[0]);
