// The top of the page: what needs attention, and the verdicts.

const examplesShown = 3;

function showOverview() {
  const terms = report.terms.length === report.features ? "" : ` (${count(report.terms.length, "term")})`;
  byID("run").textContent = [
    count(report.total, "model"),
    count(report.features, "feature") + terms,
    `${count(report.inputRows, "row")} in ${count(report.inputFiles, "file")}`,
  ].join(" · ");
  byID("headline").textContent = headline();
  byID("concerns").append(...report.concerns.filter((tally) => tally.count > 0).map(concernCard));

  for (const { name, count } of report.verdicts) {
    const button = filterButton(name, verdictLabel(name), " ", element("b", {}, whole(count)));
    byID("verdicts").append(Object.assign(button, { className: name, disabled: count === 0 }));
    if (count > 0) {
      const share = element("span", { className: name });
      share.style.flexGrow = count;
      byID("shares").append(share);
    }
  }

  const omissions = leftOut();
  byID("left-out").hidden = omissions.length === 0;
  byID("left-out").textContent =
    `To keep this page small, ${omissions.join("; ")}. Models that need attention come first.`;
}

function headline() {
  if (report.total === 0) return "There are no models in this file";
  if (report.attention === 0) return "Nothing needs your attention";
  if (report.total === 1) return "This model needs your attention";
  return `${whole(report.attention)} of ${count(report.total, "model")} need${report.attention === 1 ? "s" : ""} your attention`;
}

function concernCard({ name, count }) {
  const examples = report.models.filter((model) => model.concerns?.includes(name)).slice(0, examplesShown);
  return element(
    "div",
    { className: `card ${name}` },
    filterButton(name, element("b", {}, whole(count)), " ", element("span", {}, concerns[name].title)),
    aside(concerns[name].meaning),
    element(
      "p",
      { className: "examples" },
      examples.flatMap((model, i) => [i > 0 && ", ", linkTo(model)]),
    ),
  );
}

// filterButton narrows the table to a verdict or a concern, and widens it again.
function filterButton(filter, ...children) {
  const button = element("button", { value: filter, ariaPressed: "false" }, ...children);
  button.onclick = () => {
    byID("filter").value = byID("filter").value === filter ? "" : filter;
    refilter();
    byID("search").scrollIntoView({ block: "nearest" });
  };
  return button;
}

function leftOut() {
  const listed = report.models.length;
  const detailed = report.models.filter((model) => model.detail).length;
  const plotted = report.models.filter((model) => model.plot).length;
  return [
    listed < report.total && `the table lists ${whole(listed)} of the ${whole(report.total)} models`,
    detailed < listed && `weights, mistakes and witness rows are given for ${count(detailed, "model")}`,
    report.plotsLeftOut && `the data is plotted for ${count(plotted, "model")}`,
  ].filter(Boolean);
}
