// What other thresholds would give a classifier of two classes, and how far to trust its probabilities.

const curve = (label, data, pointRadius) => ({
  label,
  data: data.map(([x, y, extra]) => ({ x, y, extra })),
  showLine: true,
  borderColor: colour("positive"),
  backgroundColor: colour("positive"),
  borderWidth: 2,
  borderJoinStyle: "round",
  pointRadius,
  clip: false,
});

function curveChart(description, datasets, scales, describe) {
  return newChart(description, "medium", {
    type: "scatter",
    data: { datasets },
    options: {
      interaction: { mode: "nearest", intersect: false },
      scales,
      plugins: {
        legend: { labels: { filter: ({ datasetIndex: i }) => i > 0 && datasets[i].data.length > 0 } },
        tooltip: { filter: ({ raw }) => "x" in raw, callbacks: { label: ({ raw }) => describe(raw) } },
      },
    },
  }).frame;
}

function precisionRecallSection({ precisionRecall, rows }, { positive, precision, recall, classes }) {
  const chance = precisionRecall.at(-1)[1];
  const today = recall[positive] > 0 ? [[recall[positive], precision[positive]]] : [];
  const datasets = [
    curve("every threshold", precisionRecall, 0),
    { ...curve("predict", today, 5), order: -1, backgroundColor: colour("negative"), borderColor: colour("card") },
    guide("chance", [0, chance], [1, chance]),
  ];
  const describe = ({ x, y, extra }) => [
    `precision ${percent(y)}, recall ${percent(x)}`,
    ...(Number.isFinite(extra) ? [`from a probability of ${figure(extra)}`] : []),
  ];
  return section(
    "precision-recall",
    "Precision and recall",
    curveChart("Precision against recall", datasets, { x: shareAxis("recall"), y: shareAxis("precision") }, describe),
    aside("For ", quoted(classes[positive]), ` at every threshold, on ${judgedRows(rows)}.`),
  );
}

function calibrationSection({ calibration, rows }) {
  const max = Math.min(1, Math.ceil(10 * Math.max(0.1, ...calibration.flatMap(([x, y]) => [x, y]))) / 10);
  const datasets = [curve("rows", calibration, 3.5), guide("perfect", [0, 0], [max, max])];
  const scales = { x: shareAxis("predicted probability", { max }), y: shareAxis("share positive", { max }) };
  const describe = ({ x, y, extra }) => [`${percent(x)} predicted, ${percent(y)} found`, `in ${count(extra, "row")}`];
  return section(
    "calibration",
    "Calibration",
    curveChart("Share of positive rows against predicted probability", datasets, scales, describe),
    aside(`${judgedRows(rows)}, in ${count(calibration.length, "bin")} by probability.`),
  );
}

function splinesSection(model) {
  const { splines } = model.detail;
  const reach = 1.1 * Math.max(...splines.flatMap(({ points }) => points.map(([, y]) => Math.abs(y))));
  const chart = ({ name, points }) =>
    newChart(`The score by ${name}`, "small", {
      type: "scatter",
      data: { datasets: [curve(shortened(name), points, 2.5)] },
      options: {
        scales: { x: axis(shortened(name)), y: axis("score", { min: -reach, max: reach }) },
        plugins: { legend: { display: false } },
      },
    }).frame;
  return section(
    "splines",
    "Curves",
    element("div", { className: "multiples" }, splines.map(chart)),
    aside(
      "What each feature adds to the score, those that span the most first. Higher favours ",
      quoted(className(model, true)),
      ". A curve is flat beyond its ends.",
    ),
  );
}
