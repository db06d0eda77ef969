"use strict";

// Sort a table by the column whose heading was chosen. Cells with no number come last either way.
document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading) return;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const collator = new Intl.Collator(undefined, { numeric: true });
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, text: cell.textContent, value: Number(cell.dataset.v?.replace("inf", "Infinity")) };
  });
  keyed.sort((a, b) => {
    if (!heading.classList.contains("n")) return sign * collator.compare(a.text, b.text);
    return isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0;
  });
  body.append(...keyed.map(({ row }) => row));
});

// Show only the cases whose row of the index holds every word.
document.getElementById("filter")?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  const rows = [...document.getElementById("table-case-index").tBodies[0].rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
    document.getElementById(row.querySelector("a").hash.slice(1)).hidden = row.hidden;
  }
  document.getElementById("found").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
});

function openLinkedCase() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}
addEventListener("hashchange", openLinkedCase);
openLinkedCase();
