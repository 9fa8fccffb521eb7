// The table of models. Only one page of it is in the document, so its length costs little.

const pageLength = 20;
const collator = new Intl.Collator("en", { numeric: true });

const concernTags = (model) =>
  (model.concerns ?? [])
    .filter((name) => concerns[name].tag)
    .map((name) => element("span", { className: `tag ${name}`, title: concerns[name].meaning }, concerns[name].tag));

// A model that has no value in a column sorts last in either direction.
const numeric = (title, key, format, className = "") => ({
  title,
  key,
  className: `figure ${className}`,
  cell: (model) => format(model[key]),
  compare: (a, b) => a - b,
});

const columns = [
  {
    title: "Model",
    key: "name",
    className: "name",
    cell: (model) => [linkTo(model), " ", ...concernTags(model)],
    compare: collator.compare,
  },
  {
    title: "Verdict",
    key: "verdict",
    className: "verdict",
    cell: (model) => verdictLabel(model.verdict),
    compare: collator.compare,
  },
  numeric("Accuracy", "accuracy", percent),
  numeric("Baseline", "baseline", percent, "optional"),
  numeric("Errors", "errors", (errors) => (errors === null ? "–" : whole(errors)), "optional"),
  numeric("Rows", "rows", whole, "optional"),
];

// Without a column, the order is the data's own: the gravest concern first.
const view = { column: null, direction: 1, sorted: report.models, matching: [], page: 0, chosen: null };

function showTable() {
  byID("table").tHead.rows[0].append(
    ...columns.map((column) =>
      element(
        "th",
        { className: column.className },
        element("button", { value: column.key, onclick: () => sortBy(column) }, column.title),
      ),
    ),
  );
  const options = (tallies, title) => tallies.filter((t) => t.count > 0).map((t) => new Option(title(t.name), t.name));
  byID("filter").append(
    new Option("all models", ""),
    new Option("needing attention", "attention"),
    ...options(report.verdicts, (name) => name),
    ...options(
      report.concerns.filter((t) => concerns[t.name].tag),
      (name) => concerns[name].title,
    ),
  );
  byID("search").oninput = byID("filter").onchange = refilter;
  byID("previous").onclick = () => turnTo(view.page - 1);
  byID("next").onclick = () => turnTo(view.page + 1);
  refilter();
}

// sortBy steps a column through ascending, descending and the first order.
function sortBy(column) {
  if (view.column !== column) Object.assign(view, { column, direction: 1 });
  else if (view.direction === 1) view.direction = -1;
  else view.column = null;

  const { key, compare } = column;
  view.sorted = view.column
    ? report.models.toSorted(
        (a, b) => (a[key] === null) - (b[key] === null) || view.direction * compare(a[key], b[key]),
      )
    : report.models;
  const order = view.direction === 1 ? "ascending" : "descending";
  columns.forEach((each, i) => (byID("table").tHead.rows[0].cells[i].ariaSort = each === view.column ? order : null));
  refilter();
}

function refilter() {
  const filter = byID("filter").value;
  const words = byID("search").value.toLowerCase().split(/\s+/);
  const kept = (model) =>
    filter === "" ||
    model.verdict === filter ||
    model.concerns?.some((name) => filter === "attention" || filter === name);
  view.matching = view.sorted.filter(
    (model) => kept(model) && words.every((word) => model.name.toLowerCase().includes(word)),
  );
  for (const button of document.querySelectorAll("button[aria-pressed]")) button.ariaPressed = button.value === filter;
  turnTo(0);
}

function turnTo(page) {
  view.page = page;
  const from = page * pageLength;
  const models = view.matching.slice(from, from + pageLength);
  byID("table").tBodies[0].replaceChildren(...models.map(tableRow));
  byID("range").textContent = models.length
    ? `${whole(from + 1)}–${whole(from + models.length)} of ${count(view.matching.length, "model")}`
    : "No model matches";
  byID("previous").disabled = page === 0;
  byID("next").disabled = from + pageLength >= view.matching.length;
}

function tableRow(model) {
  const cells = columns.map((column) => element("td", { className: column.className }, column.cell(model)));
  return element(
    "tr",
    { model, ariaCurrent: model === view.chosen, onclick: () => (location.hash = linkTo(model).hash) },
    cells,
  );
}

// markChosen highlights a model, and turns to its page if the filter lets it through.
function markChosen(model) {
  view.chosen = model;
  const page = Math.floor(view.matching.indexOf(model) / pageLength);
  if (page >= 0 && page !== view.page) turnTo(page);
  for (const row of byID("table").tBodies[0].rows) row.ariaCurrent = row.model === model;
}
