// One model in full.

const sources = {
  last: "its last weights",
  averaged: "the mean of its weights",
  pocket: "the best weights that it saw",
  solver: "weights that the solver found afterwards",
};

function showDetail(model) {
  stopReplay();
  resetCharts();
  const { detail, plot } = model;
  const parts = [
    element("h2", {}, named(model.name)),
    element("p", {}, element("b", {}, verdictLabel(model.verdict), ". "), verdictMeaning(model)),
    model.message && notice(model.verdict, named(model.message)),
    ...(model.concerns ?? []).map((name) => concerns[name].warning && notice(name, concerns[name].warning(model))),
    model.outdone && aside("Another model of this sweep is the one that predict uses."),
    model.verdict !== "failed" && facts(model),
    plot?.differs && notice("failed", `The plots show other data than this model was trained on: ${plot.differs}.`),
    plot && scatterSection(model),
    element(
      "div",
      { className: "pair" },
      detail?.mistakes && mistakesSection(model),
      plot?.margins && marginsSection(model),
    ),
    detail?.witness && witnessSection(model),
    detail?.weights && weightsSection(model),
    omissions(model),
  ];
  byID("detail").replaceChildren(...parts.filter(Boolean));
}

function verdictMeaning(model) {
  switch (model.verdict) {
    case "separable":
      return "Every training row is right, checked in exact arithmetic.";
    case "non-separable":
      return "No weights get every training row right, as the witness proves.";
    case "likely-non-separable": {
      const bound =
        model.marginBound === null
          ? ""
          : ` No boundary has a margin above about ${figure(model.marginBound)}, in the units of training.`;
      return [
        `Training left mistakes, and neither answer was proved.${bound} To look harder, use `,
        code("--prove full"),
        ".",
      ];
    }
    case "single-class":
      return [
        "Every training row has ",
        quoted(className(model, model.positives > 0)),
        ", so the model always answers that.",
      ];
    default:
      return "There are no weights.";
  }
}

function facts(model) {
  const fact = (term, value) => element("div", {}, element("dt", {}, term), element("dd", {}, value));
  return element(
    "dl",
    { className: "facts" },
    fact(model.holdoutRows ? "Held-out accuracy" : "Training accuracy", percent(model.accuracy)),
    fact("Baseline", percent(model.baseline)),
    fact("Training errors", `${whole(model.errors)} of ${whole(model.rows)}`),
    model.holdoutRows && fact("Held-out errors", `${whole(model.holdoutErrors ?? 0)} of ${whole(model.holdoutRows)}`),
    fact("Positive rows", whole(model.positives)),
    model.dropped && fact("Rows left out", whole(model.dropped)),
    model.minMargin !== null && fact("Least margin", figure(model.minMargin)),
  );
}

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

function witnessSection(model) {
  const { witness, witnessRows } = model.detail;
  const located = model.plot?.witness;
  // The data names a file only where it changes.
  let file = "";
  const files = witness.map((row) => (file = row.file ?? file));
  const classOf = ({ positive }) =>
    element("span", { className: `dot ${positive ? "positive" : "negative"}` }, named(className(model, positive)));
  const feature = (j) =>
    located &&
    report.features <= 2 &&
    j < report.features && [named(shortened(report.terms[j])), (_, i) => figure(located[i].point[j], 15), "figure"];
  const table = dataTable(
    witness,
    ["File", (_, i) => named(files[i])],
    ["Row", (row) => String(row.row), "figure"],
    witness.some((row) => row.id) && ["ID", (row) => named(row.id)],
    located && ["Class", (_, i) => classOf(located[i])],
    feature(0),
    feature(1),
  );
  const meaning =
    witnessRows === 2
      ? "These two rows have the same features and different classes, so any boundary gets one of them wrong. "
      : `Any boundary gets at least one of these ${whole(witnessRows)} rows wrong: a weighted average of the positive ones equals a weighted average of the negative ones. `;
  return section(
    "witness",
    "Witness rows",
    element("p", {}, meaning, "Look for a wrong label, or for a feature that would tell them apart."),
    element("div", { className: "scrolls" }, table),
    aside(
      "Rows count from 0 in their file. Other rows may conflict too.",
      witness.length < witnessRows &&
        ` Only the first ${whole(witness.length)} are listed; the models file has them all.`,
    ),
  );
}

function weightsSection(model) {
  const { terms, values, effects } = model.plot?.weights ?? model.detail.weights;
  const sizes = effects ?? values;
  const bar = (size) => {
    const span = element("span", { className: size < 0 ? "negative" : "positive" });
    span.style.setProperty("--size", Math.abs(size / sizes[0]) || 0);
    return span;
  };
  const table = dataTable(
    terms,
    ["Feature", (term) => named(report.terms[term])],
    ["Weight", (_, i) => figure(values[i]), "figure"],
    effects && ["Effect", (_, i) => figure(effects[i], 3), "figure"],
    ["", (_, i) => bar(sizes[i]), "bar"],
  );
  return section(
    "weights",
    terms.length < report.terms.length ? `Largest ${terms.length} of ${whole(report.terms.length)} weights` : "Weights",
    table,
    aside(
      "A positive weight pulls towards ",
      quoted(className(model, true)),
      `. The bias is ${figure(model.detail.bias)}. Training published ${sources[model.source]}. `,
      effects
        ? "A weight’s effect is the weight times its feature’s standard deviation, which makes features in different units comparable."
        : "Weights are in the input’s units, so a feature with small values can have a large weight and little effect.",
    ),
  );
}

function omissions(model) {
  const leftOut = (what) =>
    notice("", `To keep the page small, ${what} left out. Use `, code("--model"), " for a report of this model alone.");
  if (model.verdict === "failed" || model.verdict === "single-class") return null;
  if (!model.detail) return leftOut("the rest is");
  if (model.plot) return null;
  if (model.absent) return notice("", "There are no plots, because this model’s rows are not in the data given.");
  if (report.dataGiven) return leftOut("plots of the rows are");
  return aside("For plots of the rows, name the data too: ", code("plabatch report MODELS INPUT… --out FILE"));
}
