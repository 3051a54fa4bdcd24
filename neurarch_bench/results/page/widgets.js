"use strict";

// Children that are strings become text nodes, so no reply or name is ever parsed as markup.
function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined));
  return node;
}

const percent = (rate) => `${(100 * rate).toFixed(1)}%`;
const points = (gap) => `${gap < 0 ? "" : "+"}${(100 * gap).toFixed(1)}`;
const shown = (value) => (value === null ? "–" : value.toLocaleString("en-US"));
const heat = (rate) => `background: color-mix(in srgb, var(--heat) ${100 * rate}%, transparent)`;

function intervalBar(rate, [low, high]) {
  const label = `95% interval: ${percent(low)} to ${percent(high)}`;
  return el(
    "div",
    { class: "interval", role: "img", "aria-label": label, title: label },
    el("i", { class: "range", style: `left: ${100 * low}%; width: ${100 * (high - low)}%` }),
    el("i", { class: "point", style: `left: ${100 * rate}%` }),
  );
}

// A column is {title, value, and optionally show, style, class}; it sorts by its value.
function table(name, columns, initialRows, pageSize = Infinity) {
  let rows = initialRows, page = 0, sortColumn = null, direction = 1;
  const body = el("tbody");
  const heads = columns.map((column) =>
    el("th", { scope: "col", class: column.class },
      el("button", { type: "button", onclick: () => sortBy(column) }, column.title)));
  const turner = (label, step) =>
    el("button", { type: "button", onclick: () => { page += step; draw(); } }, label);
  const [previous, next] = [turner("Previous", -1), turner("Next", 1)];
  const position = el("span", { class: "muted", role: "status" });
  const collator = new Intl.Collator("en", { numeric: true });

  function sortBy(column) {
    direction = column === sortColumn ? -direction : column.class?.includes("number") ? -1 : 1;
    [sortColumn, page] = [column, 0];
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[columns.indexOf(column)].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    draw();
  }

  function order(first, second) {
    const [a, b] = [sortColumn.value(first), sortColumn.value(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  }

  function draw() {
    const start = page && page * pageSize;
    const visible = (sortColumn ? [...rows].sort(order) : rows).slice(start, start + pageSize);
    body.replaceChildren(...visible.map((row) => el("tr", {}, columns.map((column) =>
      el("td", { class: column.class, style: column.style?.(row) },
        column.show ? column.show(row) : shown(column.value(row)))))));
    const end = start + visible.length;
    position.textContent = rows.length ? `${start + 1}–${end} of ${shown(rows.length)}` : "Nothing matches";
    [previous.disabled, next.disabled] = [page === 0, end === rows.length];
  }

  draw();
  const grid = el("table", { "aria-label": name }, el("thead", {}, el("tr", {}, heads)), body);
  const pager = pageSize === Infinity ? null : el("div", { class: "pager" }, previous, next, position);
  const node = el("div", {}, el("div", { class: "scroll" }, grid), pager);
  node.setRows = (newRows) => { [rows, page] = [newRows, 0]; draw(); };
  return node;
}

function select(label, values, onchange) {
  const options = [el("option", { value: "" }, "All"), ...values.map((v) => el("option", { value: v }, v))];
  return el("label", {}, label, el("select", { onchange: (event) => onchange(event.target.value) }, options));
}

function folded(title, text, open = false) {
  return el("details", { open: open ? "" : undefined }, el("summary", {}, title), el("pre", { tabindex: 0 }, text));
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
