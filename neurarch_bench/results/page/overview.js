
const TERMS = [
  ["Board", "Runs are ranked together only if they had the same tasks, prompts, turns and tools."],
  ["Edition", "An edition freezes every task and prompt. Scores of two editions are never ranked together."],
  ["Pass rate", "The share of tasks passed. Each task counts once, however often it was tried."],
  ["95% interval", "How far the figure might move on other tasks of the same kind."],
  ["Score", "From 0 to 100. Each track's page says what it measures there."],
  ["Answer key", "A built-in solution. It shows that the tasks can be solved, and is no contender."],
  ["Baseline", "A simple rule, a stock design or an empty answer, which gives the figures a scale."],
  ["Cheat", "A built-in attempt to pass without doing the task. It should pass nothing."],
];

function leader(board) {
  const [model] = modelsOf(board);
  const baseline = board.byModel.find((entry) => kindOf(board, entry.model) === "baseline");
  const best = model ?? baseline ?? board.byModel[0];
  const figure = best && headline(best);
  const beside = model && baseline ? `; best baseline ${figure.format(headline(baseline).share)}` : "";
  return el("div", { class: "leader" },
    el("a", { class: "small", href: address(board) }, capital(board.label)),
    best && [
      el("p", {}, el("span", {}, best.model), el("b", {}, figure.format(figure.share))),
      intervalBar(figure.share, figure.range, `${figure.name} ${figure.format(figure.share)}`),
      el("p", { class: "muted small" }, `${figure.name} on ${plural(board.tasks, "task")}${model ? beside : "; no model has entered"}`),
    ]);
}

function trackCard(track) {
  const boards = boardsOf(track.name);
  const entered = boards.filter((board) => modelsOf(board).length > 0);
  const featured = entered.length > 0 ? entered.filter((board) => board.edition === entered[0].edition) : boards.slice(0, 1);
  const title = capital(track.name);
  return el("article", { class: "card" },
    el("h2", {}, boards.length > 0 ? link(address({ track: track.name }), title) : title),
    el("p", {}, track.asks),
    el("p", { class: "muted small" }, track.graded),
    featured.slice(0, 3).map(leader),
    boards.length === 0 && muted("This report holds no run of it."));
}

function overview() {
  const hasRuns = (track) => boardsOf(track.name).length > 0;
  return [
    el("h1", {}, "Can a model design a neural network?"),
    el("p", { class: "lead" }, "A model reads a task and replies with a design. A program grades it, with no human or model as the judge. ",
      "Every figure here follows from a stored reply, which you can open."),
    el("p", {}, docsLink("results.md", "How the figures are made and checked"), " · ", docsLink("running.md", "Run a model yourself")),
    el("div", { class: "cards" }, data.tracks.toSorted((a, b) => hasRuns(b) - hasRuns(a)).map(trackCard)),
    section("How to read the boards", "", terms(TERMS)),
  ];
}
