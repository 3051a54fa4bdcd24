
const BOX = { height: 38, pitch: 66, margin: 26 };
const MARKS = {
  fault: { sign: "✕ ", meaning: "at fault", colour: "--bad" },
  added: { sign: "+ ", meaning: "added", colour: "--good" },
  changed: { sign: "~ ", meaning: "changed", colour: "--note" },
};

function arrow([firstRow, ...xs]) {
  let path = `M${xs[0]} ${firstRow * BOX.pitch + BOX.height}`;
  let top = 0;
  for (let step = 1; step < xs.length; step++) {
    top = (firstRow + step) * BOX.pitch;
    const start = top - BOX.pitch + BOX.height;
    path += `V${start}C${xs[step - 1]} ${start + 20} ${xs[step]} ${start + 4} ${xs[step]} ${top - 5}`;
  }
  return [
    svg("path", { d: path, style: "fill: none; stroke: var(--line); stroke-width: 1.3" }),
    svg("path", { d: `M${xs.at(-1)} ${top}l-4 -7h8z`, style: "fill: var(--line)" }),
  ];
}

function loop([fromX, fromRow, toX, toRow], width) {
  const [x1, x2] = [fromX + width / 2, toX + width / 2];
  const [y1, y2] = [fromRow, toRow].map((row) => row * BOX.pitch + BOX.height / 2);
  const d = `M${x1} ${y1 + 6}C${x1 + 60} ${y1} ${x2 + 60} ${y2} ${x2} ${y2 - 6}`;
  return svg("path", { d, style: "fill: none; stroke: var(--bad); stroke-dasharray: 5 3" });
}

function box([name, detail, label, mark, x, row], width) {
  const { sign = "", colour } = MARKS[mark] ?? {};
  const paint = colour ? `fill: var(${colour}-soft); stroke: var(${colour}); stroke-width: 2` : "fill: var(--panel); stroke: var(--line)";
  const halo = "fill: var(--muted); paint-order: stroke; stroke: var(--paper); stroke-width: 4px";
  return svg("g", { class: mark || "plain", transform: `translate(${x} ${row * BOX.pitch})`, "text-anchor": "middle" },
    svg("title", {}, name),
    svg("rect", { x: -width / 2, width, height: BOX.height, rx: 6, style: paint }),
    svg("text", { class: "name", y: 16, style: `font-weight: 600; fill: var(${colour ?? "--ink"})` }, sign + clipped(name, 22)),
    svg("text", { y: 31, style: "font-size: 11px; fill: var(--muted)" }, detail),
    svg("text", { class: "label", x: -8, y: BOX.height + 15, "text-anchor": "end", style: `font-size: 11px; ${halo}` }, label));
}

// It opens at full size, where names can be read, and scrolled to the first mark.
function diagramFigure(name, { boxes, edges, loops, size: [across, rows, boxWidth], leftOut }) {
  const width = across + 2 * BOX.margin + (loops.length > 0 ? 46 : 0);
  const height = (Math.max(1, rows) - 1) * BOX.pitch + BOX.height + 2 * BOX.margin;
  const picture = canvas(name, width, height, svg("g", { transform: `translate(${BOX.margin} ${BOX.margin})` },
    edges.map(arrow), loops.map((own) => loop(own, boxWidth)), boxes.map((own) => box(own, boxWidth))));
  const frame = el("div", { class: "frame", tabindex: 0, role: "group", "aria-label": name }, picture);

  let scale = 1;
  function zoom(wanted) {
    const next = Math.min(3, Math.max(0.02, wanted));
    const [left, top] = [frame.scrollLeft, frame.scrollTop].map((offset) => (offset * next) / scale);
    scale = next;
    fill(picture, { width: width * scale, height: height * scale }, []);
    frame.scrollTo(left, top);
  }
  const fit = () => zoom(Math.min(1, frame.clientWidth / width, (parseFloat(getComputedStyle(frame).maxHeight) - 2) / height));

  const marked = Object.keys(MARKS).filter((mark) => boxes.some((own) => own[3] === mark));
  const first = boxes.find((own) => own[3] === marked[0]);
  if (first) {
    const watcher = new ResizeObserver(() => {
      if (frame.clientWidth === 0) return; // it is still folded away
      frame.scrollTo(first[4] + BOX.margin - frame.clientWidth / 2, first[5] * BOX.pitch - frame.clientHeight / 3);
      watcher.disconnect();
    });
    watcher.observe(frame);
  }
  const tools = el("div", { class: "tools" },
    button("−", () => zoom(scale / 1.4), { "aria-label": "Zoom out" }),
    button("+", () => zoom(scale * 1.4), { "aria-label": "Zoom in" }),
    button("Fit", fit), button("100%", () => zoom(1)), saveButton(picture, name),
    marked.map((mark) => el("span", { class: `key ${mark}` }, MARKS[mark].sign + MARKS[mark].meaning)));
  return el("figure", { class: "diagram" }, frame, tools, leftOut > 0 && muted(`${shown(leftOut)} more are left out.`));
}
