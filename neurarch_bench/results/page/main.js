
const view = document.getElementById("view");
const places = new Map(); // the scroll and the focus that each entry of the history was left with
let shownEntry = null;
let hasShownAView = false;

function notFound() {
  return [el("h1", {}, "Nothing is at this address"), el("p", {}, "The report may have been rebuilt from other runs. ", link("#/", "Go to the overview."))];
}

async function content({ track, slug, taskId, query }) {
  if (!track) return overview();
  const board = boardsOf(track).find((own) => !slug || own.slug === slug);
  return (board && (await (taskId ? taskView(board, taskId, query) : boardView(board, query)))) ?? notFound();
}

function restorePlace(route, left) {
  // A menu that only changes the view keeps the focus, so that the keyboard can go on from it.
  const place = places.get(shownEntry) ?? (left.focus?.startsWith("choose-") && document.getElementById(left.focus) && left);
  const target = route.query.at ? view.querySelector("#tasks h2") : null;
  if (place) {
    scrollTo(0, place.scroll);
    document.getElementById(place.focus)?.focus({ preventScroll: true });
  } else {
    scrollTo(0, target ? target.offsetTop - 8 : 0);
    if (hasShownAView) (target ?? fill(view.querySelector("h1"), { tabindex: -1 }, [])).focus({ preventScroll: true });
  }
}

async function render() {
  const [hash, route] = [location.hash, currentRoute()];
  const left = { scroll: scrollY, focus: document.activeElement?.id };
  const parts = await content(route);
  if (hash !== location.hash) return; // a later address is being shown
  places.set(shownEntry, left);
  if (!history.state) history.replaceState(Math.random(), "");
  shownEntry = history.state;
  view.replaceChildren(el("div", {}, parts));
  for (const item of document.querySelectorAll("#tracks a")) {
    item.ariaCurrent = item.hash === address({ track: route.track }) ? "page" : null;
  }
  document.title = `${view.querySelector("h1").textContent} · neurarch-bench`;
  restorePlace(route, left);
  hasShownAView = true;
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
}

// A browser may forbid storage, and the theme then lasts only as long as the page.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {}
}

document.getElementById("theme").addEventListener("click", () => {
  const chosen = document.documentElement.style.colorScheme;
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
  withStorage((storage) => storage.setItem("neurarch-bench-theme", isDark ? "light" : "dark"));
});
withStorage((storage) => setTheme(storage.getItem("neurarch-bench-theme") ?? ""));

const entered = data.tracks.filter((track) => boardsOf(track.name).length > 0);
fill(document.getElementById("tracks"), {}, entered.map((track) => link(address({ track: track.name }), capital(track.name))));
history.scrollRestoration = "manual";
addEventListener("hashchange", render);
render();
