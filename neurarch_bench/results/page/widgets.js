"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  // Strings become text nodes, so no reply or name is ever parsed as markup.
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const link = (href, ...children) => el("a", { href }, children);
const button = (label, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, label);
const muted = (...children) => el("p", { class: "muted" }, children);
const section = (title, note, ...content) => el("section", {}, el("h2", {}, title), note && muted(note), content);

const unique = (values) => [...new Set(values)];
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const percent = (rate) => `${(100 * rate).toFixed(1)}%`;
const points = (gap) => `${gap < 0 ? "" : "+"}${(100 * gap).toFixed(1)}`;
const shown = (value) => (value === null || value === undefined ? "–" : value.toLocaleString("en-US"));
const plural = (count, noun) => `${shown(count)} ${noun}${count === 1 ? "" : "s"}`;
const heat = (share) => `background: color-mix(in srgb, var(--heat) ${100 * share}%, transparent)`;
const verdict = (status) => el("span", { class: status }, status);
const collator = new Intl.Collator("en", { numeric: true });

function intervalBar(share, range, label) {
  return el("div", { class: "interval", role: "img", "aria-label": label, title: label },
    range && el("i", { class: "range", style: `left: ${100 * range[0]}%; width: ${100 * (range[1] - range[0])}%` }),
    el("i", { class: "point", style: `left: ${100 * share}%` }));
}

// A column is {title, value, and optionally show, style, class}. The first names its row.
function tableRow(columns, row) {
  return el("tr", {}, columns.map((column, position) => {
    const content = column.show ? column.show(row) : shown(column.value(row));
    return position === 0
      ? el("th", { scope: "row" }, el("span", {}, content))
      : el("td", { class: column.class, style: column.style?.(row) }, content);
  }));
}

// `sort` is a column's position counted from 1, and negative for a descending order.
function sorted(columns, rows, sort) {
  const column = columns[Math.abs(sort) - 1];
  if (!column) return rows;
  return rows.toSorted((first, second) => {
    const [a, b] = [column.value(first) ?? null, column.value(second) ?? null];
    if (a === null || b === null) return (a === null) - (b === null);
    return Math.sign(sort) * (typeof a === "string" ? collator.compare(a, b) : a - b);
  });
}

// Returns the table's element. Its `show` replaces the rows, and marks the column that they are sorted by.
function grid(name, columns, onsort) {
  let current = 0;
  const body = el("tbody");
  const heads = columns.map((column, position) => {
    const first = column.class?.includes("number") ? -1 - position : 1 + position;
    const sort = () => onsort(current === first ? -first : first);
    return el("th", { scope: "col", class: column.class }, button(column.title, sort));
  });
  const whole = el("table", { "aria-label": name }, el("thead", {}, el("tr", {}, heads)), body);
  const node = el("div", { class: "scroll" }, whole);
  node.show = (rows, sort) => {
    current = sort;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[Math.abs(sort) - 1]?.setAttribute("aria-sort", sort > 0 ? "ascending" : "descending");
    body.replaceChildren(...rows.map((row) => tableRow(columns, row)));
  };
  return node;
}

function table(name, columns, rows) {
  const node = grid(name, columns, (sort) => node.show(sorted(columns, rows, sort), sort));
  node.show(rows, 0);
  return node;
}

// A table that a track made. Cells such as "$1,200" and "4.5%" sort as the numbers that they show.
function trackTable(name, { header, rows }) {
  const amount = (cell) => (/^[-+$]?[\d,.]+(%|$| \(| to |, )/.test(cell) ? parseFloat(String(cell).replace(/[$,]/g, "")) : NaN);
  const columns = header.map((title, i) => {
    const numeric = i > 0 && rows.every((row) => row[i] === null || !Number.isNaN(amount(row[i])));
    const long = rows.some((row) => String(row[i]).length > 30);
    return {
      title,
      class: numeric ? "number" : long ? "prose" : undefined,
      value: (row) => (numeric && row[i] !== null ? amount(row[i]) : row[i]),
      show: (row) => shown(row[i]),
    };
  });
  return rows.length > 0 && table(name, columns, rows);
}

// `options` are [value, label] pairs. The id lets the focus come back to it in a new view.
function select(label, options, chosen, onchange, kind) {
  const id = `choose-${label.toLowerCase().replaceAll(" ", "-")}`;
  const menu = el("select", { id, "aria-label": label, onchange: () => onchange(menu.value) },
    options.map(([value, text]) => el("option", { value }, text)));
  menu.value = chosen;
  return el("label", { class: kind }, label, menu);
}

function folded(title, content, open = false) {
  const body = typeof content === "string" ? el("pre", { tabindex: 0 }, content) : content;
  return el("details", { open: open ? "" : undefined }, el("summary", {}, title), body);
}

function terms(pairs) {
  return el("dl", { class: "terms" }, pairs.map(([term, meaning]) => el("div", {}, el("dt", {}, term), el("dd", {}, meaning))));
}

function docsLink(page, text) {
  return data.docs ? link(`${data.docs}/${page}`, text) : el("span", {}, `${text}: `, el("code", {}, `docs/${page}`));
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
