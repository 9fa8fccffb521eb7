// One classifier: how good it is, what is wrong with its data, and then its models.

function classifierView(classifier, chosenModel) {
  const { body } = classifier;
  return [
    heading("h2", named(classifier.name)),
    classifier.fallback &&
      aside(
        "It is trained on all groups, and answers for small and unseen ones. Its figures are on the small groups’ rows.",
      ),
    kindsOf(classifier).map((kind) => concernNotice(classifier, kind)),
    body ? bodyView(classifier, chosenModel) : [briefFigures(classifier), leftOut("the rest is")],
  ];
}

function concernNotice(classifier, kind) {
  const reasons = classifier.concerns.filter((concern) => concern.kind === kind);
  return element(
    "div",
    { className: `notice ${kind}` },
    reasons.map(({ reason }) => element("p", {}, named(sentence(reason)))),
    advice(kind),
  );
}

const briefFigures = (classifier) => classifier.accuracy !== null && figuresSection(classifier);

function bodyView(classifier, chosenModel) {
  const { quality, curves, suspects, absent, differs, predictors, tasks, models } = classifier.body;
  const trainable = models.some(({ verdict }) => verdict !== "failed" && verdict !== "single-class");
  const kinds = kindsOf(classifier);
  const share =
    tasks > 1 ? ` for ${predictors === tasks ? "all" : whole(predictors)} of its ${count(tasks, "model")}` : "";
  return [
    quality ? figuresSection(quality) : judged && trainable && aside(`It has no ${report.on} to be evaluated on.`),
    classifier.gain < 0 && !kinds.includes("baseline") && underBaseline(quality),
    predictors &&
      aside(code("predict"), ` uses other weights than the audited ones${share}, since they do better on new rows.`),
    absent && notice("", "There are no plots or suspect rows, because its rows are not in the data given."),
    differs &&
      notice(
        "failed",
        "The data given is not what it was trained on. Curves, suspect rows and plots are of the data given.",
      ),
    report.dataGiven &&
      trainable &&
      !suspects &&
      !absent &&
      !kinds.includes("failed") &&
      !kinds.includes("stale") &&
      leftOut("curves, suspect rows and plots are"),
    kinds.includes("stale") &&
      notice(
        "",
        "Its figures and witness rows are of the earlier run’s data, so it has no curves, suspect rows or plots.",
      ),
    quality && confusionView(quality),
    quality &&
      curves && [precisionRecallSection(curves, quality), curves.calibration && calibrationSection(curves, quality)],
    suspects && suspectsSection(suspects, (classifier.gain < 0 && !report.tradeoff) || kinds.includes("baseline")),
    models.length === 1 && tasks === 1
      ? loneModel(models[0])
      : modelsView(classifier, chosenModel ?? ((tasks === 1 || models.length === 1) && models[0]), chosenModel),
  ];
}

function underBaseline({ balanced, weights }) {
  if (!report.tradeoff) return aside("It is under its baseline, though on these rows that may be chance.");
  const chance = 1 / weights.filter((weight) => weight > 0).length;
  return aside(
    "It is under its baseline, since ",
    code(report.tradeoff),
    ` trades accuracy for ${report.tradeoff.includes("precision") ? "precision" : "recall"}. `,
    `Its balanced accuracy is ${percent(balanced)}, against ${percent(chance)} for always giving one class.`,
  );
}

// figuresSection takes the quality of a classifier or of a label, or a row of the table.
function figuresSection(quality) {
  const { rows, positive, barelyRecalled: barely } = quality;
  return element(
    "section",
    { id: "figures" },
    keyFigures(quality),
    aside(
      "On ",
      element("b", {}, judgedRows(rows)),
      report.weighted ? ", each counted by its weight. " : ". ",
      positive !== undefined &&
        quality.averagePrecision !== undefined && [
          "Average precision is for ",
          quoted(quality.classes[positive]),
          ". ",
        ],
      quality.groupAuc !== undefined && "The mean AUC is within groups. ",
      report.on === "training rows" && ["New rows may do worse: to find out, train with ", code("--folds 5"), ". "],
      barely !== undefined && [
        "The rare class ",
        quoted(quality.classes[barely]),
        " is barely recalled",
        !report.tradeoff && [": try ", code("--class-weight balanced")],
        ".",
      ],
    ),
  );
}

function keyFigures(quality) {
  const { accuracy, baseline, balanced, auc, averagePrecision, groupAuc, logLoss } = quality;
  const list = facts(
    ["Accuracy", percent(accuracy)],
    ["Baseline", percent(baseline)],
    balanced !== undefined && ["Balanced", percent(balanced)],
    Number.isFinite(auc) && ["AUC", decimal(auc)],
    Number.isFinite(averagePrecision) && ["Average precision", decimal(averagePrecision)],
    groupAuc !== undefined && ["Mean AUC", decimal(groupAuc)],
    logLoss !== undefined && ["Log loss", decimal(logLoss)],
  );
  list.classList.add("key");
  return list;
}

function suspectsSection({ rows }, weak) {
  if (rows.length === 0) return section("suspects", "Suspect rows", aside("None was found."));
  return section(
    "suspects",
    "Suspect rows",
    aside(
      "Their labels are the most likely to be wrong, judged by models that did not train on them. The score is those models’ probability of another class, lowered for a rare label. ",
      weak && "They are weak here, so this says little. ",
      code("plabatch suspects"),
      " lists more.",
    ),
    rowsTable(
      rows,
      ["Given", (row) => named(row.given)],
      ["Predicted", (row) => named(row.predicted ?? "any other")],
      ["Score", (row) => percent(row.score), "figure"],
    ),
  );
}

const part = (id, ...children) => element("section", { id, className: "part" }, ...children);
const loneModel = (model) => part("model", heading("h3", "Its model"), modelView(model));

// modelsView lists a classifier's pairs, classes or sweep, and may show one of them.
function modelsView(classifier, shown, chosen) {
  const { models, tasks, conflicts = 0, conflicting } = classifier.body;
  const [one, many] = models[0].negative === undefined ? ["class", "classes"] : ["pair of classes", "pairs of classes"];
  const more = conflicts - conflicting?.length;
  const proved = conflicting
    ? [
        `${whole(conflicts)} of them conflict${conflicts === 1 ? "s" : ""}, so no plane parts the training rows: `,
        joined(conflicting.map(named)),
        more > 0 && ` and ${whole(more)} more`,
        ".",
      ]
    : "None is proved to conflict.";
  const table = dataTable(
    models,
    ["Model", (model) => [linkTo(model.name, named(model.suffix.slice(1))), model.outdone && " (not used)"]],
    ["Verdict", (model) => verdictLabel(model.verdict)],
    [
      "Training errors",
      (model) => (model.errors === null ? "–" : `${whole(model.errors)} of ${whole(model.rows)}`),
      "figure",
    ],
  );
  const box = Object.assign(scrolling(table), { id: "model-list" });
  const row = table.tBodies[0].rows[models.indexOf(shown)];
  row?.classList.add("shown");
  // The box can scroll only once it is in the page.
  queueMicrotask(() => (box.scrollTop = history.state?.listTop ?? (row ? row.offsetTop - box.clientHeight / 2 : 0)));
  const title = shown && heading("h3", "Model ", named(shown.name));
  if (chosen) title.classList.add("opened");
  const all = sum(classifier.verdicts);
  return [
    part(
      "models",
      heading("h3", "Its models"),
      element(
        "p",
        {},
        tasks === 1
          ? "It uses the best model of a sweep."
          : [`It has a model for each of ${count(tasks, one, many)}. `, proved],
      ),
      box,
      models.length < all &&
        aside(`These are ${whole(models.length)} of ${count(all, "model")}, with the most errors first.`),
    ),
    shown && part("model", title, modelView(shown)),
  ];
}
