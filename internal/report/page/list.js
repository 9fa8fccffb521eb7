// The table of classifiers. Only one page of it is in the document, so its length costs little.

const pageLength = 20;
const collator = new Intl.Collator("en", { numeric: true });
const judged = report.classifiers.some((classifier) => classifier.accuracy !== null);
const verdictNames = report.verdicts.map((tally) => tally.name);

const kindsOf = (classifier) => [...new Set(classifier.concerns?.map((concern) => concern.kind))];
const tags = (classifier) => [
  classifier.fallback && element("span", { className: "tag positive" }, "fallback"),
  kindsOf(classifier).map((kind) =>
    element("span", { className: `tag ${kind}`, title: concerns[kind].title }, concerns[kind].tag),
  ),
];

// verdictCell gives a lone model's verdict, or the most telling count of several.
function verdictCell({ verdicts }) {
  const of = (name) => verdicts[verdictNames.indexOf(name)];
  const name = ["failed", "non-separable", "likely-non-separable", "separable", "single-class"].find(of);
  const models = sum(verdicts);
  return element("span", { className: `dot ${name}` }, models > 1 && `${whole(of(name))}/${whole(models)} `, name);
}

const numeric = (title, key, format, className = "") => ({
  title,
  key,
  className: `figure ${className}`,
  cell: (classifier) => format(classifier[key]),
  compare: (a, b) => (a[key] ?? 0) - (b[key] ?? 0),
});

// Figures of quality and counts of training rows never stand in one table.
const columns = [
  {
    title: "Classifier",
    key: "name",
    className: "name",
    cell: (classifier) => [linkTo(classifier.name), " ", tags(classifier)],
    compare: (a, b) => collator.compare(a.name, b.name),
  },
  judged && numeric("Accuracy", "accuracy", percent),
  judged && numeric("Baseline", "baseline", percent),
  judged && numeric("Gain", "gain", points, "optional"),
  report.classifiers.some((classifier) => classifier.auc !== null) && numeric("AUC", "auc", decimal, "optional"),
  judged ? numeric("Rows", "rows", whole) : numeric("Training rows", "training", whole),
  !judged && {
    title: "Verdict",
    key: "verdicts",
    className: "verdict",
    cell: verdictCell,
    compare: (a, b) => b.verdicts[0] / sum(b.verdicts) - a.verdicts[0] / sum(a.verdicts),
  },
].filter(Boolean);

const present = (tallies) => tallies.filter((tally) => tally.count > 0).map((tally) => tally.name);
const filters = new Map([
  ["", { title: "all classifiers", keeps: () => true }],
  ["attention", { title: "needing attention", keeps: (classifier) => classifier.concerns }],
  ...present(report.concerns).map((kind) => [
    kind,
    { title: concerns[kind].title, keeps: (classifier) => kindsOf(classifier).includes(kind) },
  ]),
  ...present(report.verdicts)
    .filter((name) => name !== "failed")
    .map((name) => [
      name,
      { title: `with a ${name} model`, keeps: (classifier) => classifier.verdicts[verdictNames.indexOf(name)] > 0 },
    ]),
]);

function setUpList() {
  byID("list").hidden = report.total <= 1;
  const sortButton = ({ key, title }) => element("button", { value: key, onclick: () => sortBy(key) }, title);
  byID("table").tHead.rows[0].append(
    ...columns.map((column) => element("th", { className: column.className }, sortButton(column))),
  );
  byID("table").caption.textContent = judged ? `All figures are on ${report.on}.` : "";
  byID("filter").append(...[...filters].map(([value, { title }]) => new Option(title, value)));
  byID("filter").onchange = () => go({ filter: byID("filter").value, page: 1 });
  byID("search").oninput = () =>
    go({ search: byID("search").value, page: 1 }, { replace: readAddress().search !== "" });
}

// sortBy steps a column through ascending, descending and the first order.
function sortBy(key) {
  go({ sort: { [key]: `-${key}`, [`-${key}`]: "" }[readAddress().sort] ?? key, page: 1 });
}

// sorted puts a classifier that has no value last in either direction. With no column, the order is
// the data's own, by need of attention.
function sorted(classifiers, sort) {
  const direction = sort.startsWith("-") ? -1 : 1;
  const column = columns.find(({ key }) => key === sort.replace(/^-/, ""));
  const order = direction === 1 ? "ascending" : "descending";
  columns.forEach((each, i) => (byID("table").tHead.rows[0].cells[i].ariaSort = each === column ? order : null));
  if (!column) return classifiers;
  const { key, compare } = column;
  return classifiers.toSorted((a, b) => (a[key] === null) - (b[key] === null) || direction * compare(a, b));
}

// matcher finds a classifier by words of its name, or by the name of one of its models.
function matcher(search) {
  const text = search.trim().toLowerCase();
  const words = text.split(/\s+/);
  const hasWords = ({ name }) => words.every((word) => name.toLowerCase().includes(word));
  return (classifier) =>
    hasWords(classifier) ||
    text.startsWith(`${classifier.name.toLowerCase()}=`) ||
    (/.=./.test(text) && classifier.body?.models.some(hasWords));
}

// showList draws the table as the address has it, and returns the first classifier that matches.
function showList(view, chosen) {
  const filter = filters.has(view.filter) ? view.filter : "";
  byID("filter").value = filter;
  if (byID("search").value !== view.search) byID("search").value = view.search;
  const found = report.classifiers.filter(matcher(view.search));
  const matching = sorted(found.filter(filters.get(filter).keeps), view.sort);

  const pages = Math.ceil(matching.length / pageLength);
  const page = Math.max(
    1,
    Math.min(parseInt(view.page) || Math.ceil((matching.indexOf(chosen) + 1) / pageLength), pages),
  );
  const from = (page - 1) * pageLength;
  const shown = matching.slice(from, from + pageLength);
  byID("table").tBodies[0].replaceChildren(...shown.map(tableRow));
  const range = `${whole(from + 1)}–${whole(from + shown.length)} of ${count(matching.length, "classifier")}`;
  byID("range").replaceChildren(
    element("span", {}, shown.length > 0 ? range : nothingMatches(view.search, found.length)),
  );
  // Unlike disabled, ariaDisabled lets a button keep the focus on the last page.
  for (const [id, to] of Object.entries({ previous: page - 1, next: page + 1 })) {
    const beyond = to < 1 || to > pages;
    Object.assign(byID(id), { hidden: pages <= 1, ariaDisabled: beyond, onclick: () => beyond || go({ page: to }) });
  }
  return matching[0];
}

function nothingMatches(search, hidden) {
  if (hidden === 0) return ["No classifier in the table has ", quoted(search), " in its name."];
  return [
    search.trim()
      ? `The filter hides ${count(hidden, "classifier")} that the search found. `
      : "No classifier passes the filter. ",
    link({ filter: "", page: 1 }, revealList, "Clear the filter"),
  ];
}

function tableRow(classifier) {
  const cells = columns.map((column) => element("td", { className: column.className }, column.cell(classifier)));
  return element("tr", { onclick: () => cells[0].querySelector("a").click() }, cells);
}
