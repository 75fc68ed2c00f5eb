// Draws the timeline. All tracks share one picture, which holds only shapes; names go in as text nodes.

const AXIS = 24, HEADING = 22, COUNTER = 33, SLICE = 20;
const CELL_PIXELS = 2, TICK_PIXELS = 90;
const FAMILY_COLOURS = { CPU: "#3d7cc9", NPU: "#1f9673", Interconnect: "#5b7083", Device: "#0e7f9c" };
const SLICE_COLOURS = ["#a9cbf0", "#a8dcc6", "#c9d98f", "#9fd8e3", "#c3c8f2", "#e6c3dc", "#d9cdb4"];
// The flag that comes first is the one that is shown.
const FLAG_COLOURS = new Map([[LOST, "#d1342f"], [UNAVAILABLE, "#8b949e"], [ESTIMATED, "#8250df"], [AT_LEAST, "#c76a00"]]);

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
plot.style.height = `${AXIS + height}px`;

let end = 1, flagsSeen = 0;
for (const { cells } of rows) {
  for (const cell of cells) [end, flagsSeen] = [Math.max(end, cell.end), flagsSeen | cell.flags];
}
for (const key of section.querySelectorAll("[data-flag]")) key.hidden = !(flagsSeen & key.dataset.flag);

let view = { from: 0, to: end };
// The time in one pixel, as last drawn.
let pixelTime;
const timeUnit = () => unitFor(TIME_UNITS, (view.to - view.from) / 4);
const xOf = (time) => (Math.min(Math.max(time, view.from), view.to) - view.from) / pixelTime;

// Gathers rectangles into one path for each layer and paint. Their heights count from under the axis.
class Picture {
  paths = new Map();

  fill(layer, paint, { start, end }, top, bottom) {
    const key = `${layer} ${paint}`, left = xOf(start);
    if (!this.paths.has(key)) this.paths.set(key, { paint, outline: "" });
    const [x, right, y] = [left, Math.max(xOf(end), left + 1), AXIS + top].map((at) => Math.round(at * 100) / 100);
    this.paths.get(key).outline += `M${x} ${y}H${right}V${AXIS + bottom}H${x}Z`;
  }

  hatch(layer, flag, cell, top, bottom) {
    this.fill(layer, `url(#hatch-${flag})`, cell, top, bottom);
  }

  elements() {
    return [...this.paths.keys()].sort().map((key) => {
      const path = document.createElementNS(plot.namespaceURI, "path");
      path.setAttribute("fill", this.paths.get(key).paint);
      path.setAttribute("d", this.paths.get(key).outline);
      return path;
    });
  }
}

const firstFlag = (flags) => [...FLAG_COLOURS.keys()].find((flag) => flags & flag);

// Ticks stand at 1, 2 or 5 times a power of ten.
function drawAxis(picture) {
  const [size, unit] = timeUnit(), least = Math.max(TICK_PIXELS * pixelTime, 1);
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(least))).find((own) => own >= least);
  const first = Math.ceil(view.from / step), last = Math.floor(view.to / step);
  for (let index = 0; index <= last - first; index++) {
    const time = (first + index) * step;
    picture.fill(0, "#1f232814", { start: time, end: time }, 0, height);
    addText(captions, "tick", `${wholeNumber(time / size)} ${unit}`, { left: xOf(time) });
  }
}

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
      picture.fill(3, FLAG_COLOURS.get(inexact), cell, bottom - 3, bottom - 1);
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
    const left = xOf(cell.start), width = xOf(cell.end) - left;
    // The last pixel stays clear, to part a slice from the next.
    const bar = width > 4 ? { start: cell.start, end: cell.end - pixelTime } : cell;
    picture.fill(2, SLICE_COLOURS[hash % SLICE_COLOURS.length], bar, top + 1, bottom - 1);
    if (cell.flags) picture.fill(3, FLAG_COLOURS.get(firstFlag(cell.flags)), bar, bottom - 3, bottom - 1);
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
    const left = xOf(time);
    if (left < clear) continue;
    addText(captions, "restart", "restart", { left, top: AXIS });
    clear = left + 60;
  }
}

function draw() {
  const picture = new Picture();
  pixelTime = (view.to - view.from) / Math.max(plot.clientWidth, 1);
  captions.replaceChildren();
  drawAxis(picture);
  for (const row of rows) {
    row.shown = visibleCells(row.cells, view, CELL_PIXELS * pixelTime);
    (row.track.unit ? drawCounter : drawSlices)(row, picture);
  }
  drawRestarts(picture);
  const merged = resolution ? `; detail within ${durationText(resolution)} is merged` : "";
  status.value = `${durationText(view.to - view.from)} of ${durationText(end)}${merged}`;
  plot.querySelector("g").replaceChildren(...picture.elements());
  Object.assign(plot.dataset, view);
}

draw();
