// Sorts a table by the column whose heading is clicked. Cells with no value always come last.
for (const heading of document.querySelectorAll("th[data-key]")) {
  const numeric = heading.classList.contains("number");
  const collator = new Intl.Collator("en", { numeric: true });
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return (numeric ? cell.dataset.value : cell.textContent) || null;
  };
  heading.addEventListener("click", () => {
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

    const body = heading.closest("table").tBodies[0];
    const rows = Array.from(body.rows, (row) => [key(row), row]);
    rows.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return (numeric ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
    });
    body.replaceChildren();
    for (const [, row] of rows) body.append(row);
  });
}
