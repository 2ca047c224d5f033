// A sortable table's headings order its rows, largest first.

for (const table of document.querySelectorAll(".sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  for (const button of table.tHead.querySelectorAll("button")) {
    button.onclick = () => {
      const chosen = button.parentElement;
      const value = (line) => Number(line.cells[chosen.cellIndex].dataset.value);
      table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => value(b) - value(a)));
      for (const heading of headings) heading.ariaSort = heading === chosen ? "descending" : null;
    };
  }
}
