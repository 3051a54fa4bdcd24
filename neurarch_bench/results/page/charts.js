
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const COLOURS = ["#2f7fe0", "#d9730d", "#17967a", "#9a63d6", "#d6453d", "#b5941a", "#2aa6b8", "#d05fa2", "#6b8e23", "#8a6d5a"];
const PLOT = { left: 46, top: 12, width: 320, height: 190 };
const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray", "paint-order", "font", "text-anchor"];

// A saved picture has no style sheet, so each element takes along the paint that it has on the page.
function saveSvg(picture, name) {
  const copy = picture.cloneNode(true);
  const copies = [copy, ...copy.querySelectorAll("*")];
  [picture, ...picture.querySelectorAll("*")].forEach((original, position) => {
    const style = getComputedStyle(original);
    copies[position].setAttribute("style", PAINT.map((key) => `${key}:${style.getPropertyValue(key)}`).join(";"));
  });
  const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  const href = URL.createObjectURL(file);
  el("a", { href, download: `${name.toLowerCase().replace(/[^a-z0-9]+/g, "-")}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const saveButton = (picture, name) => button("Save SVG", () => saveSvg(picture, name), { "aria-label": `Save SVG: ${name}` });
const chartFigure = (picture, name) => el("figure", { class: "chart" }, picture, el("div", { class: "tools" }, saveButton(picture, name)));
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const svgText = (x, y, text, anchor, colour = "--muted") => svg("text", { x, y, "text-anchor": anchor, style: `fill: var(${colour})` }, text);

function canvas(name, width, height, ...content) {
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { role: "img", "aria-label": name, style: "font: 12px system-ui, sans-serif", ...size },
    svg("rect", { width, height, style: "fill: var(--paper)" }), content);
}

// An axis is {title, ticks: [value, label] pairs, at: a value's share of its length}.
function steps(title, values) {
  const at = (value) => (values.indexOf(value) + 0.5) / values.length;
  return { title, at, ticks: values.map((value) => [value, String(value)]) };
}

function logarithmic(title, values, format) {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values) / 1.2)), Math.ceil(Math.log10(Math.max(...values) * 1.2))];
  const marks = Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step));
  return { title, at: (value) => (Math.log10(value) - low) / (high - low), ticks: marks.map((mark) => [mark, format(mark)]) };
}

// A series is {name, colour, points: [x, share] pairs, and optionally dashed}.
function chart(name, axis, measure, series) {
  const x = (value) => PLOT.left + PLOT.width * axis.at(value);
  const y = (share) => PLOT.top + PLOT.height * (1 - share);
  const bottom = y(0);
  const rules = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg("line", { x1: PLOT.left, x2: PLOT.left + PLOT.width, y1: y(share), y2: y(share), style: "stroke: var(--rule)" }),
    svgText(PLOT.left - 6, y(share) + 4, measure.format(share).replace(".0", ""), "end"),
  ]);
  const marks = series.toReversed().map(({ name: who, colour, dashed, points: own }) => [
    svg("polyline", {
      points: own.map(([value, share]) => `${x(value)},${y(share)}`).join(" "),
      style: `fill: none; stroke: ${colour}; stroke-width: 2; stroke-dasharray: ${dashed ? "4 4" : "none"}`,
    }),
    own.map(([value, share]) => svg("circle", { cx: x(value), cy: y(share), r: dashed ? 2.5 : 4, style: `fill: ${colour}` },
      svg("title", {}, `${who}: ${measure.format(share)}`))),
  ]);
  const legend = series.map(({ name: who, colour, dashed }, row) => {
    const top = bottom + 54 + 17 * row;
    const style = `stroke: ${colour}; stroke-width: 3; stroke-dasharray: ${dashed ? "3 3" : "none"}`;
    return [svg("line", { x1: PLOT.left, x2: PLOT.left + 16, y1: top, y2: top, style }), svgText(PLOT.left + 22, top + 4, clipped(who, 48), "start", "--ink")];
  });
  const picture = canvas(name, PLOT.left + PLOT.width + 24, bottom + 50 + 17 * series.length, rules, marks, legend,
    axis.ticks.map(([value, label]) => svgText(x(value), bottom + 17, label, "middle")),
    svgText(PLOT.left + PLOT.width / 2, bottom + 34, axis.title, "middle"));
  return chartFigure(picture, name);
}
