// Draws the timeline. All tracks share one plot, whose y axis counts pixels from the top.
// Plotly reads markup in its labels, so it is given only numbers; names go in as text nodes.

const AXIS = 24, HEADING = 22, COUNTER = 33, SLICE = 20, RIGHT = 12;
const CELL_PIXELS = 2;
const FAMILY_COLOURS = { CPU: "#3d7cc9", NPU: "#1f9673", Interconnect: "#5b7083", Device: "#0e7f9c" };
const SLICE_COLOURS = ["#a9cbf0", "#a8dcc6", "#c9d98f", "#9fd8e3", "#c3c8f2", "#e6c3dc", "#d9cdb4"];
const HATCHES = new Map([
  [LOST, { colour: "#d1342f", shape: "x" }],
  [UNAVAILABLE, { colour: "#8b949e", shape: "\\" }],
  [ESTIMATED, { colour: "#8250df", shape: "." }],
  [AT_LEAST, { colour: "#c76a00", shape: "/" }],
]);

const section = document.getElementById("timeline");
const [plot, names, captions, cursor, tip, status] =
  [".plot", ".names", ".captions", ".cursor", ".tip", "output"].map((part) => section.querySelector(part));

function addText(parent, className, text, pixels = {}) {
  const element = parent.appendChild(document.createElement("div"));
  Object.assign(element, { className, textContent: text });
  for (const [side, length] of Object.entries(pixels)) element.style[side] = `${length}px`;
  return element;
}

// One row for each counter, and for each depth of slices.
const rows = [];
let height = 0;
tracks.forEach((track, index) => {
  if (track.group !== tracks[index - 1]?.group) {
    const heading = addText(names, "group", track.family, { top: AXIS + height, height: HEADING });
    heading.style.color = FAMILY_COLOURS[track.family] ?? "";
    addText(heading, "device", track.group);
    height += HEADING;
  }
  const depths = data.cells[index];
  const rowHeight = track.unit ? COUNTER : SLICE;
  const label = addText(names, "track", "", { top: AXIS + height, height: depths.length * rowHeight });
  addText(label, "name", track.name).title = track.name;
  const scale = addText(label, "scale", "");
  for (const packed of depths) {
    rows.push({ track, scale, top: height, bottom: (height += rowHeight), cells: readCells(packed) });
  }
});
delete data.cells;

let end = 1, flagsSeen = 0;
for (const { cells } of rows) {
  for (const cell of cells) [end, flagsSeen] = [Math.max(end, cell.end), flagsSeen | cell.flags];
}
for (const key of section.querySelectorAll("[data-flag]")) key.hidden = !(flagsSeen & key.dataset.flag);

let view = { from: 0, to: end };
const pixels = () => Math.max(plot.clientWidth - RIGHT, 100);
const pixelTime = () => (view.to - view.from) / pixels();
const timeUnit = () => unitFor(TIME_UNITS, (view.to - view.from) / 4);
const timeAt = (event) => view.from + (event.clientX - plot.getBoundingClientRect().left) * pixelTime();

// Gathers rectangles into one trace for each style. Those that touch become one outline.
class Picture {
  traces = new Map();

  fill(layer, colour, cell, top, bottom, hatch) {
    const key = `${layer} ${colour}`;
    if (!this.traces.has(key)) {
      const fillpattern = hatch && { shape: hatch, size: 5, solidity: 0.35, fgcolor: colour, bgcolor: `${colour}30` };
      this.traces.set(key, { x: [], y: [], mode: "none", fill: "toself", fillcolor: colour, fillpattern });
    }
    const { x, y } = this.traces.get(key);
    const [size] = timeUnit();
    const left = Math.max(cell.start, view.from);
    const right = Math.max(Math.min(cell.end, view.to), left + pixelTime());
    if (y.at(-2) === bottom && x.at(-2) >= left / size) {
      x.length = y.length -= 2;
    } else {
      x.push(left / size);
      y.push(bottom);
    }
    x.push(left / size, right / size, right / size, null);
    y.push(top, top, bottom, null);
  }

  hatch(layer, flag, cell, top, bottom) {
    this.fill(layer, HATCHES.get(flag).colour, cell, top, bottom, HATCHES.get(flag).shape);
  }

  layers() {
    return [...this.traces.keys()].sort().map((key) => this.traces.get(key));
  }
}

const firstFlag = (flags) => [...HATCHES.keys()].find((flag) => flags & flag);

function drawCounter({ track, shown, scale, top, bottom }, picture) {
  const peak = shown.reduce((best, cell) => (cell.high > best.high ? cell : best), { high: -1 });
  scale.textContent = peak.high < 0 ? "no data in view" : `peak ${rateText(peak.high, track.unit, peak.flags)}`;
  // A rate of zero is a hairline, so that it differs from a gap.
  const level = (rate) => bottom - 2 - (rate / (peak.high || 1)) * (COUNTER - 6);
  const colour = FAMILY_COLOURS[track.family];
  for (const cell of shown) {
    const gap = firstFlag(cell.flags & (LOST | UNAVAILABLE));
    const inexact = firstFlag(cell.flags & (ESTIMATED | AT_LEAST));
    if (gap) picture.hatch(0, gap, cell, top + 2, bottom - 1);
    if (cell.values === 0) continue;
    if (inexact) {
      // The strip shows the mark where the count is too low to.
      picture.hatch(1, inexact, cell, level(cell.high), bottom - 1);
      picture.fill(3, HATCHES.get(inexact).colour, cell, bottom - 3, bottom - 1);
    } else {
      if (cell.values > 1) picture.fill(1, `${colour}55`, cell, level(cell.high), bottom - 1);
      // Beside a gap in the same pixel, only the light shade lets the gap show through.
      if (!gap) picture.fill(2, colour, cell, level(meanRate(cell)), bottom - 1);
    }
  }
}

function drawSlices({ shown, top, bottom }, picture) {
  for (const cell of shown) {
    const hash = [...cell.name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
    const left = (Math.max(cell.start, view.from) - view.from) / pixelTime();
    const width = (Math.min(cell.end, view.to) - view.from) / pixelTime() - left;
    // The last pixel stays clear, to part a slice from the next.
    const bar = width > 4 ? { start: cell.start, end: cell.end - pixelTime() } : cell;
    picture.fill(2, SLICE_COLOURS[hash % SLICE_COLOURS.length], bar, top + 1, bottom - 1);
    if (cell.flags) picture.fill(3, HATCHES.get(firstFlag(cell.flags)).colour, bar, bottom - 3, bottom - 1);
    if (width > 28) {
      const text = cell.values > 1 ? `${cell.name} and ${wholeNumber(cell.values - 1)} more` : cell.name;
      addText(captions, "caption", text, { left, width, top: AXIS + top });
    }
  }
}

function drawRestarts(picture) {
  let clear = 0;
  for (const time of restarts.filter((time) => time >= view.from && time <= view.to)) {
    picture.fill(4, "#1f2328", { start: time, end: time }, 0, height);
    const left = (time - view.from) / pixelTime();
    if (left < clear) continue;
    addText(captions, "restart", "restart", { left, top: AXIS });
    clear = left + 60;
  }
}

function draw() {
  const picture = new Picture();
  captions.replaceChildren();
  for (const row of rows) {
    row.shown = visibleCells(row.cells, view, CELL_PIXELS * pixelTime());
    (row.track.unit ? drawCounter : drawSlices)(row, picture);
  }
  drawRestarts(picture);
  const merged = resolution ? `; detail within ${durationText(resolution)} is merged` : "";
  status.value = `${durationText(view.to - view.from)} of ${durationText(end)}${merged}`;

  const [size, unit] = timeUnit();
  const layout = {
    height: AXIS + height,
    width: pixels() + RIGHT,
    margin: { l: 0, r: RIGHT, t: AXIS, b: 0 },
    font: { family: getComputedStyle(section).fontFamily, size: 11, color: "#59636e" },
    paper_bgcolor: "#0000",
    plot_bgcolor: "#0000",
    showlegend: false,
    hovermode: false,
    xaxis: {
      range: [view.from / size, view.to / size],
      side: "top",
      ticksuffix: ` ${unit}`,
      tickformat: ",~f",
      nticks: Math.ceil(pixels() / 90),
      gridcolor: "#1f232814",
      zeroline: false,
    },
    yaxis: { range: [height, 0], fixedrange: true, visible: false },
  };
  return Plotly.react(plot, picture.layers(), layout, { displayModeBar: false, doubleClick: false, showTips: false });
}

// Shows `length` of the time from `from`, or the nearest to that within the capture.
let frame;
function show(from, length) {
  length = Math.min(Math.max(length, 10), end);
  from = Math.min(Math.max(from, 0), end - length);
  view = { from, to: from + length };
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function zoom(factor, centre = (view.from + view.to) / 2) {
  const length = Math.min((view.to - view.from) * factor, end);
  show(centre - ((centre - view.from) / (view.to - view.from)) * length, length);
}

function explain(event) {
  const box = plot.getBoundingClientRect();
  const [x, y, time] = [event.clientX - box.left, event.clientY - box.top - AXIS, timeAt(event)];
  const row = rows.find(({ top, bottom }) => y >= top && y < bottom);
  const within = (slack) => row?.shown.find((cell) => cell.start - slack <= time && time <= cell.end + slack);
  const cell = within(0) ?? within(CELL_PIXELS * pixelTime());
  cursor.hidden = false;
  cursor.style.left = `${x}px`;
  tip.hidden = !cell;
  if (!cell) return;
  const [size, unit] = timeUnit();
  tip.replaceChildren();
  addText(tip, "name", cell.name ?? row.track.name);
  for (const line of describe(cell, row.track)) addText(tip, "", line);
  addText(tip, "scale", `at ${wholeNumber(cell.start / size)} ${unit}`);
  const beside = (place, length, room) => (place + length + 30 > room ? place - length - 14 : place + 14);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

await draw();
plot.on("plotly_relayout", (change) => {
  if (Object.keys(change).length === 0) return;
  const [from, to] = plot.layout.xaxis.range.map((time) => time * timeUnit()[0]);
  show(from, to - from);
});
// Plotly times double-clicks itself, and misses them when the browser is busy.
plot.addEventListener("mousedown", (event) => event.detail === 2 && zoom(Infinity), { capture: true });
plot.addEventListener("mousemove", explain);
plot.addEventListener("mouseleave", () => (tip.hidden = cursor.hidden = true));
plot.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(2 ** (event.deltaY / 200), timeAt(event));
}, { passive: false });
for (const button of section.querySelectorAll(".toolbar button")) {
  button.addEventListener("click", () => {
    const length = view.to - view.from;
    if (button.dataset.zoom) zoom(Number(button.dataset.zoom));
    else show(view.from + length * button.dataset.pan, length);
  });
}
addEventListener("resize", () => zoom(1));
section.classList.add("ready");
