// One label over all its groups.

function labelView({ name, quality }) {
  const groups = report.classifiers.filter((classifier) => classifier.label === name && classifier.accuracy !== null);
  return [
    heading("h2", named(name), ", over all groups"),
    figuresSection(quality),
    groupsSection(groups),
    confusionView(quality),
  ];
}

function groupsSection(groups) {
  const least = groups.reduce((low, { accuracy, baseline }) => Math.min(low, accuracy, baseline), 0.9);
  const min = Math.floor(10 * least) / 10;
  const crowded = groups.length > 1000;
  const dots = (label, tone, some) => ({
    label,
    data: some.map(({ baseline, accuracy, name, rows }) => ({ x: baseline, y: accuracy, name, rows })),
    backgroundColor: faded(tone, crowded ? 0.35 : 0.7),
    borderWidth: 0,
    pointRadius: crowded ? 2 : 3.5,
    clip: false,
  });
  const describe = ({ raw }) =>
    `${shortened(raw.name, 60)}: ${percent(raw.y)} against ${percent(raw.x)} on ${count(raw.rows, "row")}`;
  const { frame } = newChart("Each group's accuracy against its baseline", "large", {
    type: "scatter",
    data: {
      datasets: [
        dots(
          "needs attention",
          "bad",
          groups.filter((group) => group.concerns),
        ),
        dots(
          "other groups",
          "positive",
          groups.filter((group) => !group.concerns),
        ),
        guide("no gain", [min, min], [1, 1]),
      ],
    },
    options: {
      interaction: { mode: "nearest" },
      scales: { x: shareAxis("baseline", { min }), y: shareAxis("accuracy", { min }) },
      plugins: { tooltip: { filter: (item, i) => i < 5 && item.raw.name, callbacks: { label: describe } } },
      onClick(_, [hit], chart) {
        const name = hit && chart.data.datasets[hit.datasetIndex].data[hit.index].name;
        // Opening a group destroys this chart, which has yet to finish with the click.
        if (name) setTimeout(() => linkTo(name).click());
      },
    },
  });
  return section(
    "groups",
    "Accuracy by group",
    frame,
    aside("A group above the line beats its baseline. Click one to open it."),
  );
}
