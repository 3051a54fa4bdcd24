
// Every view has an address: #/TRACK/BOARD/TASK?QUERY, where each later part may be left out.

function address({ track, slug }, taskId, query = {}) {
  const path = [track, slug, taskId].filter(Boolean).map(encodeURIComponent).join("/");
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${search && `?${search}`}`;
}

function currentRoute() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  // A malformed escape must not throw, so each part is decoded as a query's value would be.
  const [track, slug, ...rest] = path.split("/").map((part) => new URLSearchParams(`_=${part}`).get("_"));
  return { track, slug, taskId: rest.join("/"), query: Object.fromEntries(new URLSearchParams(search)) };
}

const trackNamed = (name) => data.tracks.find((track) => track.name === name);
const kindOf = (board, contender) => board.kinds.find(([name]) => name === contender)[1];
const modelsOf = (board) => board.byModel.filter((entry) => kindOf(board, entry.model) === "model");

// The newest edition comes first. Within one, so does the largest board that has a model on it.
function boardsOf(track) {
  const weight = (board) => (modelsOf(board).length > 0 ? board.tasks : 0);
  const own = data.boards.filter((board) => board.track === track);
  return own.toSorted((a, b) => b.edition - a.edition || weight(b) - weight(a));
}

// The figure that a board is ranked by, as a share of 1, with its interval and their wording.
function headline(entry) {
  if (!entry.headline) {
    return { name: "Pass rate", share: entry.passRate, range: entry.interval, format: percent };
  }
  const range = entry.headline.interval?.map((end) => Math.min(1, Math.max(0, end / 100)));
  const format = (share) => (100 * share).toFixed(1);
  return { name: capital(entry.headline.name), share: entry.headline.value / 100, range, format };
}

// A board's tasks and attempts, which are unpacked on first use.
function indexOf(board) {
  board.unpacked ??= unpack(board.index).then((index) => {
    const tasks = index.tasks.map(([id, family, level], position) => ({ id, family, level, position, attempts: [] }));
    const attempts = index.attempts.map(([at, contender, sample, status, score, tokens, categories, ranked], position) => {
      const task = tasks[at];
      const attempt = { task, contender, sample, status, score, tokens, categories, ranked, position };
      attempt.nth = task.attempts.filter((other) => other.contender === contender).length;
      task.attempts.push(attempt);
      return attempt;
    });
    return { tasks, attempts, systems: index.systems };
  });
  return board.unpacked;
}

// An attempt is named by its contender, and by its number where that has several on the task.
const attemptQuery = (attempt, side = "a") => ({ [side]: attempt?.contender, [`${side}n`]: attempt?.nth });
