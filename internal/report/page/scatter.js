// The scatter plot of a model's rows and boundary.

function scatterSection(model) {
  const { plot } = model;
  const replay = plot.replay ?? [];
  // The slider's last place, one past the replay, is the published plane.
  let at = replay.length;
  let paths;
  const boundary = {
    id: "boundary",
    beforeDatasetsDraw(chart) {
      paths = trace(chart, planeScore(replay[at]?.plane ?? plot.plane, plot.powers));
      shadeSides(chart, paths);
    },
    afterDatasetsDraw(chart) {
      const step = replay[at];
      if (step) stroke(chart, trace(chart, planeScore(plot.plane, plot.powers)).boundary, colour("faint"), 0.8);
      stroke(chart, paths.boundary, colour("ink"), 1.8);
      if (step?.point) {
        const ring = new Path2D();
        ring.arc(
          chart.scales.x.getPixelForValue(step.point[0]),
          chart.scales.y.getPixelForValue(step.point[1]),
          9,
          0,
          2 * Math.PI,
        );
        stroke(chart, ring, colour("bad"), 3);
      }
    },
  };
  const { chart, frame } = newChart("The training rows and the boundary", "large", {
    type: "scatter",
    data: { datasets: scatterDatasets(model) },
    options: {
      scales: scatterAxes(plot),
      plugins: { tooltip: { callbacks: { label: (item) => pointLabel(model, item) } } },
    },
    plugins: [boundary],
  });
  const controls =
    replay.length > 0 &&
    replayControls(model, (place) => {
      at = place;
      chart.draw();
    });
  return section(
    "scatter",
    "Training rows and boundary",
    frame,
    controls,
    aside(scatterCaption(model), zoomSwitch(chart, plot)),
  );
}

// zoomSwitch offers to leave out the furthest hundredth at each end, if that frees much room.
function zoomSwitch(chart, plot) {
  const all = [...plot.positive, ...plot.negative];
  const cut = Math.floor(all.length / 100);
  const near = plot.ranges.map((range, i) => {
    const values = all.map((point) => point[i]).sort((a, b) => a - b);
    const [least, most] = [values[cut], values.at(-1 - cut)];
    const span = most - least;
    return span > 0 && 2 * span < range[1] - range[0] ? [least - span / 10, most + span / 10] : range;
  });
  if (near.every((range, i) => range === plot.ranges[i])) return null;
  const box = element("input", { id: "zoom", type: "checkbox" });
  box.onchange = () => {
    const { x, y } = chart.options.scales;
    [[x.min, x.max], [y.min, y.max]] = box.checked ? near : plot.ranges;
    chart.update();
  };
  return element("label", {}, box, " Zoom in, past the outliers");
}

function scatterDatasets(model) {
  const { positive, negative, witness = [] } = model.plot;
  const crowded = positive.length + negative.length > 400;
  const rows = (data, isPositive) => ({
    label: shortened(className(model, isPositive)),
    data,
    pointStyle: isPositive ? "circle" : "triangle",
    pointRadius: (crowded ? 2.2 : 3.2) * (isPositive ? 1 : 1.25),
    backgroundColor: faded(isPositive ? "positive" : "negative", crowded ? 0.6 : 0.8),
    borderWidth: 0,
  });
  const rings = {
    label: "witness",
    data: witness.map((row) => row.point),
    order: -1, // on top
    pointRadius: witness.length > 25 ? 4.5 : 7,
    pointHoverRadius: 8,
    backgroundColor: "transparent",
    borderColor: colour("ink"),
    borderWidth: witness.length > 25 ? 1 : 1.6,
  };
  return [rows(positive, true), rows(negative, false), ...(witness.length > 0 ? [rings] : [])];
}

function scatterAxes(plot) {
  const titles = report.axes
    ? [...report.axes.map((name) => shortened(name)), "place among the rows"]
    : ["signed distance from the boundary", "widest spread along the boundary"];
  const [x, y] = plot.ranges.map(([min, max], i) => axis(titles[i], { min, max }));
  return { x, y };
}

function pointLabel(model, { dataset, dataIndex, raw }) {
  const row = dataset.label === "witness" && model.detail?.witness[dataIndex];
  const name = row ? `witness, row ${row.row}${row.id ? `, id ${shortened(row.id)}` : ""}` : dataset.label;
  return `${name}: ${figure(raw[0], 15)}, ${figure(raw[1], 15)}`;
}

function scatterCaption({ plot }) {
  const shown = plot.positive.length + plot.negative.length;
  return [
    !report.axes &&
      `${count(report.terms, "dimension")} are projected onto two, looking along the boundary, so a row’s side here is the side that the model gives it. `,
    plot.errors > 0 && !plot.replay && `The boundary gets ${count(plot.errors, "training row")} wrong. `,
    shown < plot.rows
      ? `A sample of ${whole(shown)} of the ${count(plot.rows, "training row")} is drawn, which keeps any witness and favours errors and a rare class. `
      : `All ${count(plot.rows, "training row")} are drawn. `,
    plot.noReplay && `There is no replay: ${plot.noReplay}.`,
  ];
}
