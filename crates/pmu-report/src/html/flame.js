// Zooms a flame graph to the frame that is clicked.
for (const graph of document.querySelectorAll(".flame")) {
  const place = (frame) =>
    ["--left", "--width", "--depth"].map((name) => Number(frame.style.getPropertyValue(name)));
  graph.addEventListener("click", ({ target }) => {
    if (target === graph) return;
    const [from, span, floor] = place(target);
    graph.style.setProperty("--from", from);
    graph.style.setProperty("--span", span);
    for (const frame of graph.children) {
      const [left, width, depth] = place(frame);
      const within = (middle, start, length) => start < middle && middle < start + length;
      const isCaller = depth < floor && within(from + span / 2, left, width);
      frame.classList.toggle("caller", isCaller);
      frame.hidden = !isCaller && !(depth >= floor && within(left + width / 2, from, span));
    }
  });
}
