// The sections on how one model was trained.

function mistakesSection(model) {
  const { mistakes, mistakeEpochs, epochs, updates, stop, margin } = model.detail;
  const data = mistakes.map((y, i) => ({ x: mistakeEpochs?.[i] ?? i + 1, y }));
  const { frame } = newChart("Mistakes by epoch", "small", {
    type: "line",
    data: {
      datasets: [
        {
          label: "mistakes",
          data,
          borderColor: colour("proved"),
          backgroundColor: faded("proved", 0.12),
          fill: true,
          borderWidth: 1.5,
          pointRadius: data.length > 25 ? 0 : 2.5,
        },
      ],
    },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: countAxis("epoch", { min: 1, max: Math.max(2, epochs) }),
        y: countAxis("mistakes", { min: 0 }),
      },
      plugins: {
        legend: { display: false },
        tooltip: { callbacks: { title: ([item]) => `epoch ${whole(item.parsed.x)}` } },
      },
    },
  });
  const ending = {
    converged: "The last epoch was clean.",
    capped: "That was the limit.",
    stalled: "Training stalled.",
    plateaued: "It stopped once more epochs no longer helped.",
  }[stop];
  return section(
    "mistakes",
    "Mistakes by epoch",
    frame,
    aside(
      `${count(updates, "update")} in ${count(epochs, "epoch")}. `,
      ending,
      margin && " A row within the margin counts as a mistake too.",
    ),
  );
}

function marginsSection(model) {
  const { first, width, positive, negative, beyond } = model.plot.margins;
  const bars = (counts, isPositive) => ({
    label: shortened(className(model, isPositive)),
    data: counts.map((y, i) => ({ x: (first + i + 0.5) * width, y })),
    backgroundColor: colour(isPositive ? "positive" : "negative"),
    barPercentage: 1,
    categoryPercentage: 0.9,
  });
  const range = { min: first * width, max: (first + positive.length) * width };
  const binTitle = ([{ dataIndex }]) => {
    const [from, to] = [0, 1].map((end) => figure((first + dataIndex + end) * width, 3));
    if (dataIndex === 0) return `up to ${to}`;
    return dataIndex === positive.length - 1 ? `over ${from}` : `${from} to ${to}`;
  };
  const { frame } = newChart("Distribution of margins", "small", {
    type: "bar",
    data: { datasets: [bars(positive, true), bars(negative, false)] },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: axis("margin", { ...range, stacked: true, offset: false, grid: { display: false, offset: false } }),
        y: countAxis("rows", { stacked: true }),
      },
      plugins: { legend: { display: false }, tooltip: { callbacks: { title: binTitle } } },
    },
    plugins: [{ id: "wrongSide", beforeDatasetsDraw: shadeWrongSide }],
  });
  const wrong =
    model.plot.errors === 0
      ? "none is on the wrong side"
      : `the shaded side holds ${count(model.plot.errors, "training error")}`;
  const outliers = beyond > 0 && ` The bars at the ends take in ${count(beyond, "outlier")}.`;
  return section(
    "margins",
    "Margins",
    frame,
    aside(`Each training row’s distance from the boundary; ${wrong}.`, outliers),
  );
}

function shadeWrongSide({ ctx, chartArea: area, scales }) {
  ctx.fillStyle = faded("bad", 0.13);
  ctx.fillRect(
    area.left,
    area.top,
    Math.min(Math.max(scales.x.getPixelForValue(0) - area.left, 0), area.width),
    area.height,
  );
}
