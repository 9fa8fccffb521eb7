// The top of the page: what needs attention, each label's overall figures, and what the page lacks.

const examplesShown = 3;

function showOverview() {
  const terms = report.terms === report.features ? "" : ` (${count(report.terms, "term")})`;
  const parts = [
    count(report.total, "classifier"),
    count(report.features, "feature") + terms,
    `${count(report.inputRows, "row")} in ${count(report.inputFiles, "file")}`,
    report.shard && `only the models of shard ${report.shard}`,
    report.where && `only rows where ${report.where.join(" and ")}`,
    report.heldOut && `held out where ${report.heldOut.join(" and ")}`,
  ];
  byID("run").textContent = parts.filter(Boolean).join(" · ");
  byID("headline").textContent = headline();
  const cards =
    report.total > 1 && report.attention > 0 && report.concerns.filter((tally) => tally.count > 0).map(concernCard);
  const sections = [
    ...(report.lostClasses ?? []).map((reason) => element("p", { className: "card concern lost-class" }, `${reason}.`)),
    ...lacking(),
    (cards || report.labels) && element("div", { id: "cards" }, cards, report.labels && labelsCard()),
    report.total > 1 && verdictCounts(),
  ];
  byID("overview").append(...sections.filter(Boolean));
}

function headline() {
  if (report.total === 0) return "There are no models in this file";
  if (report.attention === 0 && report.lostClasses) return "No group finds one of the classes";
  if (report.attention === 0) return judged ? "Nothing needs your attention" : "No model has failed";
  if (report.total === 1) return "This classifier needs your attention";
  return `${whole(report.attention)} of ${count(report.total, "classifier")} need${report.attention === 1 ? "s" : ""} your attention`;
}

function concernCard({ name, count }) {
  const examples = report.classifiers
    .filter((classifier) => kindsOf(classifier).includes(name))
    .slice(0, examplesShown);
  const items = examples.map((classifier) => linkTo(classifier.name));
  if (count > examples.length) items.push(filterLink(name, `and ${whole(count - examples.length)} more`));
  return element(
    "div",
    { className: `card concern ${name}` },
    element("h3", {}, filterLink(name, element("b", {}, whole(count)), " ", concerns[name].title)),
    advice(name),
    element(
      "ul",
      {},
      items.map((item) => element("li", {}, item)),
    ),
  );
}

function labelCard({ name, quality }) {
  return element(
    "div",
    { id: "labels", className: "card lone" },
    element("h3", {}, named(name), ", over all groups"),
    beside(
      element(
        "div",
        {},
        keyFigures(quality),
        aside(`On ${judgedRows(quality.rows)}. `, linkTo(name, "Compare the groups")),
      ),
      quality.positive !== undefined && classesTable(quality, rareFirst(quality)),
    ),
  );
}

function labelsCard() {
  if (report.labelCount === 1) return labelCard(report.labels[0]);
  const column = (title, key, format, className = "optional") =>
    report.labels.some(({ quality }) => key in quality) && [
      title,
      ({ quality }) => format(quality[key]),
      `figure ${className}`,
    ];
  const table = dataTable(
    report.labels,
    ["Label", (label) => linkTo(label.name)],
    column("Accuracy", "accuracy", percent, ""),
    column("Baseline", "baseline", percent, ""),
    column("Balanced", "balanced", percent),
    column("Mean AUC", "groupAuc", decimal),
    column("Log loss", "logLoss", decimal),
    column("Rows", "rows", whole, ""),
  );
  const some =
    report.labels.length < report.labelCount &&
    ` These are ${whole(report.labels.length)} of the ${whole(report.labelCount)} labels.`;
  table.append(element("caption", { className: "aside" }, `Over all groups, on ${report.on}.`, some));
  return element("div", { id: "labels", className: "card" }, scrolling(table));
}

// verdictCounts is a line and no alarm: on real data most models are non-separable.
function verdictCounts() {
  return element(
    "p",
    { id: "verdicts", className: "aside" },
    element("span", {}, `${count(sum(report.verdicts.map((tally) => tally.count)), "model")}:`),
    report.verdicts
      .filter((tally) => tally.count > 0)
      .map(({ name, count }) =>
        filterLink(name, element("span", { className: `dot ${name}` }, `${whole(count)} ${name}`)),
      ),
  );
}

function lacking() {
  const listed = report.classifiers.length;
  const trained = report.total > 0 && report.verdicts.some(({ name, count }) => name !== "failed" && count > 0);
  return [
    trained &&
      !report.dataGiven &&
      notice(
        "",
        "This page was made without the data, so it has no curves, suspect rows or plots of rows. For those, run ",
        code("plabatch report MODELS INPUT… --out FILE"),
        ".",
      ),
    trained &&
      !judged &&
      notice(
        "",
        "This models file has no figures of quality for these classifiers. ",
        code("plabatch evaluate"),
        " gives them.",
      ),
    listed < report.total &&
      notice(
        "",
        `To keep this page small, the table lists ${whole(listed)} of the ${whole(report.total)} classifiers. Those that need attention come first.`,
      ),
  ];
}
