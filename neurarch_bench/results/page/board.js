
const KINDS = { model: "model", key: "answer key", baseline: "baseline", cheat: "cheat" };
const PAGE_SIZE = 25;
const isScored = (attempt) => attempt.ranked && attempt.score !== null;
const tasksLink = (board, query, ...content) => link(address(board, null, { ...query, at: "tasks" }), content);

function ranking(board, name, entries, second) {
  const { name: measure, format } = headline(entries[0]);
  const range = (entry) => headline(entry).range?.map(format).join(" to ") ?? "–";
  const ifAny = (key, column) => (entries.some((entry) => entry[key]) ? [{ value: (entry) => entry[key], class: "number", ...column }] : []);
  return table(name, [
    { title: name === "For scale" ? "Built-in" : "Model", value: (e) => e.model, show: (e) => tasksLink(board, { contender: e.model }, e.model) },
    second,
    { title: measure, value: (e) => headline(e).share, show: (e) => el("b", {}, format(headline(e).share)), class: "number" },
    { title: "From 0 to 100", value: (e) => headline(e).share, show: (e) => intervalBar(headline(e).share, headline(e).range, range(e)), class: "optional" },
    { title: "95% interval", value: (e) => headline(e).range?.[0], show: range, class: "number" },
    { title: "Passed", value: (e) => e.passed, show: (e) => `${e.passed}/${e.total}`, class: "number" },
    ...(entries[0].headline ? [] : [{ title: "Score", value: (e) => e.avgScore, show: (e) => e.avgScore.toFixed(1), class: "number" }]),
    ...ifAny("tokensPerSolve", { title: "Tokens per pass" }),
    ...ifAny("costPerSolve", { title: "Cost per pass", show: (e) => (e.costPerSolve ? dollars(e.costPerSolve) : "–") }),
  ], entries);
}

const dollars = (amount) => `$${amount.toLocaleString("en-US", { maximumSignificantDigits: 2 })}`;

function rankings(board) {
  const models = board.rows.filter((entry) => kindOf(board, entry.model) === "model");
  const pooled = modelsOf(board);
  const others = board.byModel.filter((entry) => !pooled.includes(entry));
  const submitter = { title: "Submitter", value: (e) => e.submitter ?? e.submitters.join(", "), class: "optional" };
  const conditions = models.flatMap((e) => (e.conditions ?? []).map((text) => el("p", { class: "muted small" }, el("b", {}, `${e.model}: `), text)));
  const unranked = board.incomplete.map((run) => el("li", {}, `${run.model} (${run.submitter}), ${run.run}: ${run.reason}`));
  return [
    section("Models", models.length === 0 && "No model has entered this board.", models.length > 0 && ranking(board, "Models", models, submitter), conditions),
    models.length > pooled.length && section("By model", "All submitters' runs of a model, pooled.", ranking(board, "By model", pooled, submitter)),
    others.length > 0 && section("For scale", "These are built in, and are not contenders.",
      ranking(board, "For scale", others, { title: "Is", value: (e) => KINDS[kindOf(board, e.model)] })),
    unranked.length > 0 && section("Incomplete runs", "These are not ranked.", el("ul", {}, unranked)),
  ];
}

// The mean over tasks, each of which counts once, of each contender in each group of attempts.
function meansBy(attempts, groupOf, valueOf) {
  const ofGroup = (own) => mean([...Map.groupBy(own, (a) => a.task).values()].map((tries) => mean(tries.map(valueOf))));
  const ofContender = (own) => new Map([...Map.groupBy(own, groupOf)].map(([group, some]) => [group, ofGroup(some)]));
  return new Map([...Map.groupBy(attempts.filter(isScored), (a) => a.contender)].map(([name, own]) => [name, ofContender(own)]));
}

const passShare = (attempt) => Number(attempt.status === "PASS");
const scoreShare = (attempt) => attempt.score / 100;

function costChart(attempts, series, measure, shareOf) {
  const inDollars = series.some(({ entry }) => entry.cost);
  const spent = ({ entry }) => (inDollars ? entry.cost / entry.total : mean(attempts.filter((a) => isScored(a) && a.contender === entry.model).map((a) => a.tokens)));
  const known = series.map((own) => ({ ...own, points: [[spent(own), shareOf(own.entry)]] })).filter((own) => own.points[0][0] > 0);
  if (known.length === 0) return null;
  const axis = logarithmic(`${inDollars ? "Dollars" : "Tokens"} per task`, known.map((own) => own.points[0][0]), inDollars ? dollars : shown);
  const note = known.length < series.length ? `Those with no ${inDollars ? "price" : "token count"} are left out.` : "";
  return section(`${measure.name} against cost`, note, chart(`${measure.name} against cost`, axis, measure, known));
}

function levelChart(attempts, series) {
  const leveled = attempts.filter((attempt) => attempt.task.level);
  const levels = unique(leveled.map((attempt) => attempt.task.level)).sort();
  if (levels.length < 2) return null;
  const rates = meansBy(leveled, (attempt) => attempt.task.level, passShare);
  const lines = series.map((own) => ({ ...own, points: [...(rates.get(own.name) ?? [])].sort() }));
  return section("Pass rate by level", "A higher level has larger networks and tighter targets.",
    chart("Pass rate by level", steps("Level", levels), { format: percent }, lines));
}

function turnChart(board, series, measure) {
  if (board.turns < 2) return null;
  const turns = Array.from({ length: board.turns }, (_, turn) => turn + 1);
  const lines = series.flatMap((own) => {
    const shares = own.entry.passRateByTurn ?? own.entry.scoreByTurn.map((score) => score / 100);
    const fed = { ...own, points: shares.map((share, turn) => [turn + 1, share]) };
    if (!own.entry.liftOverControl) return [fed];
    const fresh = [fed.points[0], [board.turns, shares.at(-1) - own.entry.liftOverControl[0]]];
    return [fed, { ...own, name: `${own.name}, without feedback`, dashed: true, points: fresh }];
  });
  const gap = (title, key) => ({
    title,
    class: "number",
    value: (e) => e[key]?.[0],
    show: (e) => (e[key] ? `${points(e[key][0])} (${points(e[key][1])} to ${points(e[key][2])})` : "–"),
  });
  const columns = [{ title: "Model", value: (e) => e.model }, gap("Over turn 1", "lift"), gap("Over fresh tries", "liftOverControl")];
  return [
    section("Lift by turn", "A failure is tried again, after the grader's feedback.", chart("Lift by turn", steps("Turn", turns), measure, lines)),
    section("What the feedback added", "In points, with a paired 95% interval.", table("What the feedback added", columns, series.map((own) => own.entry))),
  ];
}

function charts(board, attempts) {
  const entries = modelsOf(board).length > 0 ? modelsOf(board) : board.byModel;
  if (entries.length === 0) return null;
  const series = entries.map((entry, position) => ({ entry, name: entry.model, colour: COLOURS[position % COLOURS.length] }));
  const measure = headline(entries[0]);
  const score = { name: "Score", format: (share) => (100 * share).toFixed(1) };
  return el("div", { class: "charts" },
    levelChart(attempts, series),
    turnChart(board, series, measure),
    !entries[0].headline && costChart(attempts, series, measure, (entry) => entry.passRate),
    costChart(attempts, series, score, (entry) => entry.avgScore / 100));
}

// A row for each key and a column for each contender, models first. A cell is {share, text}, or nothing.
function heatMap(board, title, filter, keys, cell, ...more) {
  const entries = unique([...modelsOf(board), ...board.byModel]);
  const columns = entries.map((entry) => ({
    title: entry.model.split("/").pop(),
    class: "number",
    value: (key) => cell(entry, key)?.share,
    style: (key) => heat(cell(entry, key)?.share ?? 0),
    show: (key) => (cell(entry, key) ? tasksLink(board, { contender: entry.model, [filter]: key }, cell(entry, key).text) : el("span", {}, "–")),
  }));
  const first = { title, value: (key) => key, show: (key) => tasksLink(board, { [filter]: key }, key) };
  return el("div", { class: `map ${filter}s` }, table(title, [first, ...columns, ...more], keys));
}

function heatMaps(board, track, attempts, query) {
  const scores = meansBy(attempts, (attempt) => attempt.task.family, scoreShare);
  const keys = (field) => unique(board.byModel.flatMap((entry) => Object.keys(entry[field])));
  const cells = {
    passes: (entry, family) => {
      const { passed, total } = Object.hasOwn(entry.families, family) ? entry.families[family] : {};
      return total ? { share: passed / total, text: `${passed}/${total}` } : null;
    },
    score: (entry, family) => {
      const share = scores.get(entry.model)?.get(family);
      return share === undefined ? null : { share, text: (100 * share).toFixed(0) };
    },
  };
  const failure = (entry, kind) => {
    const count = Object.hasOwn(entry.failureCategories, kind) && entry.failureCategories[kind];
    return count ? { share: count / entry.total, text: shown(count) } : null;
  };
  const chosen = Object.hasOwn(cells, query.show) ? query.show : board.byModel[0].headline ? "score" : "passes";
  const choose = (show) => { location.hash = address(board, null, { ...currentRoute().query, show, at: "" }); };
  const kinds = keys("failureCategories").sort();
  return el("div", {},
    section("By family", "Choose a cell to list its attempts.",
      select("Show", [["passes", "Attempts that passed"], ["score", "Mean score"]], chosen, choose, "narrow"),
      heatMap(board, "Family", "family", keys("families"), cells[chosen])),
    kinds.length > 0 && section("Why attempts failed", "One attempt may fail in several ways.",
      heatMap(board, "Kind of failure", "failure", kinds, failure, { title: "Means", class: "prose", value: (kind) => track.failureKinds[kind] })));
}

// Its filters, order and page are kept in the address. It redraws only its rows, so the focus stays.
async function attemptList(board, attempts, query) {
  const filters = {
    contender: (a) => [a.contender],
    family: (a) => [a.task.family],
    level: (a) => (a.task.level ? [String(a.task.level)] : []),
    status: (a) => [a.status],
    failure: (a) => a.categories,
  };
  const opener = (a) => el("a", { id: `attempt-${a.position}`, href: address(board, a.task.id, attemptQuery(a)) }, a.task.id);
  const columns = [
    { title: "Task", value: (a) => a.task.id, show: opener },
    { title: "Status", value: (a) => a.status, show: (a) => verdict(a.status) },
    { title: "Score", value: (a) => a.score, class: "number" },
    { title: "Contender", value: (a) => a.contender, show: (a) => a.contender + (a.nth ? `, try ${a.nth + 1}` : "") },
    ...(attempts.some((a) => a.tokens) ? [{ title: "Tokens", value: (a) => a.tokens || null, class: "number optional" }] : []),
    { title: "Failures", value: (a) => a.categories.join(", "), class: "optional" },
  ];
  const list = grid("Attempts", columns, (sort) => change({ sort }));
  const position = el("span", { class: "muted", role: "status" });
  let page = 1;
  const turner = (label, step) => button(label, (event) => event.target.ariaDisabled === "true" || change({ page: page + step }));
  const [previous, next] = [turner("Previous", -1), turner("Next", 1)];

  async function draw() {
    const texts = query.q ? await (board.texts ??= unpack(board.failureTexts)) : [];
    const words = (query.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const mentions = (a) => {
      const text = `${a.task.id} ${a.categories.join(" ")} ${texts[a.position]}`.toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const passesFilters = (a) => Object.entries(filters).every(([key, values]) => !query[key] || values(a).includes(query[key]));
    const sort = parseInt(query.sort) || 0;
    const rows = sorted(columns, attempts.filter((a) => passesFilters(a) && (words.length === 0 || mentions(a))), sort);
    const last = Math.max(1, Math.ceil(rows.length / PAGE_SIZE));
    page = Math.min(last, Math.max(1, parseInt(query.page) || 1));
    const start = (page - 1) * PAGE_SIZE;
    list.show(rows.slice(start, start + PAGE_SIZE), sort);
    position.textContent = rows.length > 0 ? `${start + 1}–${Math.min(rows.length, start + PAGE_SIZE)} of ${shown(rows.length)}` : "Nothing matches";
    [previous.ariaDisabled, next.ariaDisabled] = [String(page === 1), String(page === last)];
  }

  function change(changes) {
    query = { ...query, page: "", ...changes, at: "tasks" };
    history.replaceState(history.state, "", address(board, null, query));
    return draw();
  }

  const menus = Object.entries(filters).map(([key, values]) => {
    const options = unique([...attempts.flatMap(values), query[key]].filter(Boolean)).sort(collator.compare);
    return options.length > 0 && select(capital(key), [["", "All"], ...options.map((v) => [v, v])], query[key] ?? "", (value) => change({ [key]: value }));
  });
  const search = el("input", { type: "search", value: query.q, oninput: () => change({ q: search.value }) });
  await draw();
  // The pager is above the rows, so that it stays under the pointer when a page is shorter.
  return el("section", { id: "tasks", style: "min-height: 100vh" },
    el("h2", { tabindex: -1 }, "Attempts"), muted("Open one for its prompt, its reply and the evidence for its verdict."),
    el("div", { class: "filters" }, el("label", {}, "Search ids and failures", search), menus),
    el("div", { class: "pager" }, previous, next, position), list);
}

async function boardView(board, query) {
  const track = trackNamed(board.track);
  const { attempts } = await indexOf(board);
  const choices = boardsOf(track.name).map((own) => [address(own), capital(own.label)]);
  return [
    el("h1", {}, `The ${track.name} track`),
    el("p", { class: "lead" }, track.asks),
    muted(track.graded, " ", track.score, " ", docsLink(track.page, "The full rules")),
    select("Board", choices, address(board), (hash) => { location.hash = hash; }, "wide"),
    el("p", { class: "muted small" }, `${plural(board.tasks, "task")}, graded by version ${board.rubricVersion} of the rules. `,
      `The prompts have the hash ${board.promptHash.slice(0, 8)}.`),
    rankings(board),
    charts(board, attempts),
    board.tables.map((own) => section(own.title, own.note, trackTable(own.title, own))),
    board.byModel.length > 0 && heatMaps(board, track, attempts, query),
    await attemptList(board, attempts, query),
  ];
}
