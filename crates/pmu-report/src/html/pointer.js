// What the pointer and the buttons do to the timeline.

const LEAST_DRAG_PIXELS = 4;
const pointerX = (event) => event.clientX - plot.getBoundingClientRect().left;
const timeAt = (x) => view.from + x * pixelTime;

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
  const [y, time] = [event.clientY - plot.getBoundingClientRect().top - AXIS, timeAt(pointerX(event))];
  const row = rows.find(({ top, bottom }) => y >= top && y < bottom);
  const within = (slack) => row?.shown.find((cell) => cell.start - slack <= time && time <= cell.end + slack);
  const cell = within(0) ?? within(CELL_PIXELS * pixelTime);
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

// Where the drag that is under way began, and whether it pans.
let drag;
const draggedOver = (event) => [drag.x, Math.min(Math.max(pointerX(event), 0), plot.clientWidth)].sort((a, b) => a - b);

function placeCursor(left, right) {
  cursor.hidden = false;
  Object.assign(cursor.style, { left: `${left}px`, width: `${right - left}px` });
}

plot.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  drag = { x: pointerX(event), from: view.from, pans: event.shiftKey };
  plot.setPointerCapture(event.pointerId);
});
plot.addEventListener("pointermove", (event) => {
  const x = pointerX(event);
  if (drag?.pans) show(drag.from + (drag.x - x) * pixelTime, view.to - view.from);
  placeCursor(...(drag && !drag.pans ? draggedOver(event) : [x, x]));
  explain(event);
});
plot.addEventListener("pointerup", (event) => {
  if (!drag || drag.pans) return;
  const [left, right] = draggedOver(event);
  if (right - left >= LEAST_DRAG_PIXELS) show(timeAt(left), (right - left) * pixelTime);
  cursor.hidden = true;
});
plot.addEventListener("lostpointercapture", () => (drag = undefined));
plot.addEventListener("pointerleave", () => (tip.hidden = cursor.hidden = true));
plot.addEventListener("dblclick", () => zoom(Infinity));
plot.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(2 ** (event.deltaY / 200), timeAt(pointerX(event)));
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
