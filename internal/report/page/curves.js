// What other thresholds would give a classifier of two classes, and how far to trust its probabilities.

const curve = (label, data, pointRadius, tone = "positive") => ({
  label,
  data: data.map(([x, y, extra]) => ({ x, y, extra })),
  showLine: true,
  borderColor: colour(tone),
  backgroundColor: colour(tone),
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
        legend: { labels: { filter: ({ text }) => text, sort: (a, b) => a.datasetIndex - b.datasetIndex } },
        tooltip: { filter: ({ raw }) => "x" in raw, callbacks: { label: ({ raw }) => describe(raw) } },
      },
    },
  }).frame;
}

// bestByRecall has, for each tenth of recall, the most precise point that reaches it.
function bestByRecall(points) {
  const best = (least) =>
    points.filter(([recall]) => recall >= least).reduce((a, b) => (b[1] >= a[1] && b[0] > a[0] ? b : a));
  return [...new Set(Array.from({ length: 10 }, (_, i) => best((i + 1) / 10)))];
}

function precisionRecallSection({ precisionRecall, negative, calibration, rows }, quality) {
  const { positive, precision, recall, classes } = quality;
  const order = rareFirst(quality);
  const pointsOf = (i) => (i === positive ? precisionRecall : negative);
  const today = order.filter((i) => recall[i] > 0).map((i) => [recall[i], precision[i]]);
  const chance = order.map((i) => pointsOf(i).at(-1)[1]);
  const datasets = [
    ...order.map((i) => curve(shortened(classes[i], 14), pointsOf(i), 0, i === positive ? "positive" : "negative")),
    { ...curve("predict", today, 4.5, "ink"), order: -1, showLine: false, borderColor: colour("card") },
    ...chance.map((y, i) => guide(i === 0 ? "chance" : "", [0, y], [1, y])),
  ];
  const describe = ({ x, y, extra }) => [
    `precision ${percent(y)}, recall ${percent(x)}`,
    ...(Number.isFinite(extra) ? [`from a probability of ${figure(extra, 17)}`] : []),
  ];
  const table = dataTable(
    order.flatMap((i) => bestByRecall(pointsOf(i)).map((point) => [...point, classes[i]])),
    ["Class", (row) => named(row[3])],
    ["Recall", (row) => percent(row[0]), "figure"],
    ["Precision", (row) => percent(row[1]), "figure"],
    calibration && ["Probability", (row) => figure(row[2], 17), "figure"],
  );
  const scales = { x: shareAxis("recall"), y: shareAxis("precision") };
  return section(
    "precision-recall",
    "Precision and recall",
    beside(curveChart("Precision against recall", datasets, scales, describe), scrolling(table)),
    aside(
      `For each class at every threshold, on ${judgedRows(rows)}. The table has the best precision at each tenth of recall`,
      calibration && ", reached by giving the class to rows from that probability up",
      ".",
    ),
  );
}

function calibrationSection({ calibration, rows }, { weights, classes, positive }) {
  // The bins of a very common class would crowd into one corner.
  const flip = weights[positive] > 2 * weights[1 - positive];
  const bins = flip ? calibration.map(([x, y, n]) => [1 - x, 1 - y, n]).reverse() : calibration;
  const max = Math.min(1, Math.ceil(10 * Math.max(0.1, ...bins.flatMap(([x, y]) => [x, y]))) / 10);
  const datasets = [curve("", bins, 3.5, flip ? "negative" : "positive"), guide("perfect", [0, 0], [max, max])];
  const scales = { x: shareAxis("predicted probability", { max }), y: shareAxis("share found", { max }) };
  const describe = ({ x, y, extra }) => [`${percent(x)} predicted, ${percent(y)} found`, `in ${count(extra, "row")}`];
  const table = dataTable(
    bins,
    ["Predicted", (bin) => percent(bin[0]), "figure"],
    ["Found", (bin) => percent(bin[1]), "figure"],
    ["Rows", (bin) => whole(bin[2]), "figure"],
  );
  return section(
    "calibration",
    "Calibration",
    beside(
      curveChart("The share found against the predicted probability", datasets, scales, describe),
      scrolling(table),
    ),
    aside(
      "For ",
      quoted(classes[flip ? 1 - positive : positive]),
      `, on ${judgedRows(rows)}, in ${count(bins.length, "bin")} by probability.`,
    ),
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
