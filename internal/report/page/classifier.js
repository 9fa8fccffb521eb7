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
  const share =
    tasks > 1 ? ` for ${predictors === tasks ? "all" : whole(predictors)} of its ${count(tasks, "model")}` : "";
  return [
    quality ? figuresSection(quality) : judged && trainable && aside(`It has no ${report.on} to be evaluated on.`),
    classifier.gain < 0 &&
      !classifier.concerns &&
      aside("It is under its baseline, but these rows are not evidence enough that it has learnt nothing."),
    predictors &&
      aside(
        code("predict"),
        ` uses other weights than the audited ones${share}, since they do better on new rows.`,
      ),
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
      !kindsOf(classifier).includes("failed") &&
      leftOut("curves, suspect rows and plots are"),
    quality && answersView(quality, curves),
    suspects && suspectsSection(suspects, classifier.gain < 0 || kindsOf(classifier).includes("baseline")),
    models.length === 1 && tasks === 1
      ? loneModel(models[0])
      : modelsView(classifier, chosenModel ?? ((tasks === 1 || models.length === 1) && models[0]), chosenModel),
  ];
}

function answersView(quality, curves) {
  if (!curves) return confusionView(quality);
  const precisionRecall = precisionRecallSection(curves, quality);
  if (!curves.calibration) return sideBySide(confusionSection(quality), precisionRecall);
  return [confusionSection(quality), sideBySide(precisionRecall, calibrationSection(curves))];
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
      ". ",
      positive !== undefined && ["Precision and recall are for ", quoted(quality.classes[positive]), ". "],
      quality.groupAuc !== undefined && "The mean AUC is within groups. ",
      report.on === "training rows" && ["New rows may do worse: to find out, train with ", code("--folds 5"), ". "],
      barely !== undefined && [
        "The rare class ",
        quoted(quality.classes[barely]),
        " is barely recalled: try ",
        code("--class-weight balanced"),
        ".",
      ],
    ),
  );
}

function keyFigures(quality) {
  const { accuracy, baseline, balanced, precision, recall, positive, auc, averagePrecision, groupAuc, logLoss } = quality;
  const list = facts(
    ["Accuracy", percent(accuracy)],
    ["Baseline", percent(baseline)],
    balanced !== undefined && ["Balanced", percent(balanced)],
    positive !== undefined && ["Precision", percent(precision[positive])],
    positive !== undefined && ["Recall", percent(recall[positive])],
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
      "Their labels are the most likely to be wrong, judged by models that did not train on them. The score is those models’ probability of another class. ",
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
  const box = scrolling(table);
  const row = table.tBodies[0].rows[models.indexOf(shown)];
  if (row) {
    row.className = "shown";
    queueMicrotask(() => (box.scrollTop = row.offsetTop - box.clientHeight / 2)); // once it is in the page
  }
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
