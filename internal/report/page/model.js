// One model: its verdict, and how it was trained. Every count here is of training rows.

const sources = {
  last: "its last weights",
  averaged: "the mean of its weights",
  pocket: "the best weights that it saw",
  solver: "weights that the solver found afterwards",
};

function modelView(model) {
  const { detail, plot } = model;
  return [
    element("p", {}, element("b", {}, verdictLabel(model.verdict), ". "), verdictMeaning(model)),
    model.message && notice(model.verdict, named(model.message)),
    model.outdone && aside("Another model of this sweep is the one that predict uses."),
    model.predictor &&
      aside("The verdict, errors and plots are of the audited weights, and not of the predictor that predict uses."),
    model.verdict !== "failed" && modelFacts(model),
    plot?.differs && notice("failed", `The plots show other data than this model was trained on: ${plot.differs}.`),
    omissions(model),
    detail?.splines && splinesSection(model),
    plot && scatterSection(model),
    sideBySide(detail?.mistakes && mistakesSection(model), plot?.margins && marginsSection(model)),
    detail && weightsSection(model),
    detail?.witness && witnessSection(model),
  ];
}

function verdictMeaning(model) {
  switch (model.verdict) {
    case "separable":
      return [
        "Every training row is right, checked in exact arithmetic.",
        model.fewRows && " That means little here: so few rows can almost always be separated, whatever their labels.",
        model.separating && [" The feature ", quoted(model.separating), " separates them alone."],
      ];
    case "non-separable":
      return "No weights get every training row right, as the witness proves. That is usual for real data.";
    case "likely-non-separable": {
      const bound =
        model.marginBound === undefined
          ? ""
          : ` No boundary has a margin above about ${figure(model.marginBound)}, in the units of training.`;
      return [
        `Training left mistakes, and neither answer was proved.${bound}`,
        !model.message?.includes("too many features") && [" To look harder, use ", code("--prove full"), "."],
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

function modelFacts(model) {
  return facts(
    ["Training errors", `${whole(model.errors)} of ${whole(model.rows)}`],
    ["Positive training rows", whole(model.positives)],
    model.dropped && ["Rows left out", whole(model.dropped)],
    model.detail && ["Least margin", figure(model.detail.minMargin)],
  );
}

function witnessSection(model) {
  const { witness, witnessRows } = model.detail;
  const located = model.plot?.witness;
  const classOf = ({ positive }) =>
    element(
      "span",
      { className: `dot ${positive ? "positive" : "negative"}` },
      named(positive ? model.positive : (model.negative ?? "any other")),
    );
  const feature = (name, j) =>
    located && [named(shortened(name, 16)), (_, i) => figure(located[i].point[j], 15), "figure"];
  const meaning =
    witnessRows === 2
      ? "These two rows have the same features and different classes, so any boundary gets one of them wrong."
      : `Any boundary gets at least one of these ${whole(witnessRows)} rows wrong: a weighted average of the positive ones equals a weighted average of the negative ones.`;
  return section(
    "witness",
    "Witness rows",
    element(
      "p",
      {},
      meaning,
      " They prove the verdict, but are a poor guide to wrong labels",
      model.classifier.body.suspects?.rows.length > 0 && ": for those, see the suspect rows",
      ".",
    ),
    rowsTable(witness, located && ["Class", (_, i) => classOf(located[i])], ...(report.axes ?? []).map(feature)),
    witness.length < witnessRows &&
      aside(`Only the first ${whole(witness.length)} are listed; the models file has them all.`),
  );
}

function weightsSection(model) {
  const { names, values, predictor, effects } = model.plot?.weights ?? model.detail.weights;
  const { terms, bias, source } = model.detail;
  const sizes = effects ?? values;
  const bar = (size) => {
    const span = element("span", { className: size < 0 ? "negative" : "positive" });
    span.style.setProperty("--size", Math.abs(size / sizes[0]) || 0);
    return span;
  };
  const table = dataTable(
    names,
    ["Feature", named],
    ["Weight", (_, i) => figure(values[i]), "figure"],
    predictor && ["Predictor", (_, i) => figure(predictor[i]), "figure"],
    effects && ["Effect", (_, i) => figure(effects[i], 3), "figure"],
    ["", (_, i) => bar(sizes[i]), "bar"],
  );
  return section(
    "weights",
    names.length < terms ? `Largest ${names.length} of ${whole(terms)} weights` : "Weights",
    element("div", { className: "frame", tabIndex: 0 }, table),
    aside(
      "A positive weight pulls towards ",
      quoted(className(model, true)),
      `. The bias is ${figure(bias)}. Training published ${sources[source]}. `,
      effects
        ? "A weight’s effect is the weight times its feature’s standard deviation, which makes features in different units comparable."
        : "Weights are in the input’s units, so a feature with small values can have a large weight and little effect.",
      report.tokens &&
        names.some((name) => name.includes("*")) &&
        " In a feature of free text, * stands for the rest of a word.",
    ),
  );
}

const leftOut = (what) =>
  notice(
    "",
    `To keep the page small, ${what} left out. For a report of this alone, pick it with `,
    code("--model"),
    ".",
  );

function omissions(model) {
  const { body } = model.classifier;
  if (model.verdict === "failed" || model.verdict === "single-class" || model.plot) return null;
  if (!model.detail) return leftOut("its weights and training are");
  if (model.absent && !body.absent)
    return notice("", "There are no plots, because its rows are not in the data given.");
  return body.suspects && leftOut("plots of its rows are");
}
