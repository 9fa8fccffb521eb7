// Tables within the details.

// dataTable takes columns as [heading, cell, class], and leaves out those that are false.
function dataTable(rows, ...tableColumns) {
  const line = (tag, content) =>
    element(
      "tr",
      {},
      tableColumns.filter(Boolean).map((column) => element(tag, { className: column[2] ?? "" }, content(column))),
    );
  return element(
    "table",
    {},
    element(
      "thead",
      {},
      line("th", ([heading]) => heading),
    ),
    element(
      "tbody",
      {},
      rows.map((row, i) => line("td", ([, cell]) => cell(row, i))),
    ),
  );
}

// scrolling keeps a long table short on a screen. The keyboard can reach it, and print shows it whole.
const scrolling = (table) => element("div", { className: "scrolls", tabIndex: 0 }, table);

// rowsTable lists rows of the input, with more columns as for dataTable. The file comes last, since
// its name may be long, and under the table if all the rows share it.
function rowsTable(rows, ...more) {
  // The data may name a file only where it changes.
  let file = "";
  const files = rows.map((row) => (file = row.file ?? file));
  const oneFile = files.every((each) => each === file);
  const table = dataTable(
    rows,
    ["Row", (row) => String(row.row), "figure row"],
    rows.some((row) => row.id) && ["ID", (row) => named(row.id)],
    ...more,
    !oneFile && ["File", (_, i) => named(files[i]), "file"],
  );
  return [scrolling(table), aside("Rows count from 0 in ", oneFile ? named(file) : "their file", ".")];
}
