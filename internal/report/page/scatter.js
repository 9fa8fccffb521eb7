// The scatter plot of a model's rows, and the replay of its training.

let replayTimer;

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
    "Rows and boundary",
    frame,
    controls,
    aside(scatterCaption(model), zoomSwitch(chart, plot)),
  );
}

// zoomSwitch offers to leave out the furthest hundredth at each end, if that frees much room.
function zoomSwitch(chart, plot) {
  const points = [...plot.positive, ...plot.negative];
  const cut = Math.floor(points.length / 100);
  const near = plot.ranges.map((range, i) => {
    const values = points.map((point) => point[i]).sort((a, b) => a - b);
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
  const rows = (points, isPositive) => ({
    label: shortened(className(model, isPositive)),
    data: points,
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
  const titles = {
    1: [shortened(report.terms[0]), "place among the rows"],
    2: report.terms.slice(0, 2).map(shortened),
  }[report.features] ?? ["signed distance from the boundary", "widest spread along the boundary"];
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
    report.features > 2 &&
      `${count(report.terms.length, "dimension")} are projected onto two, looking along the boundary, so every row is on its true side. `,
    shown < plot.rows
      ? `A sample of ${whole(shown)} of the ${count(plot.rows, "training row")} is drawn, which keeps any witness and favours errors and a rare class. `
      : `All ${count(plot.rows, "training row")} are drawn. `,
    plot.noReplay && `There is no replay: ${plot.noReplay}.`,
  ];
}

// replayControls calls draw with each place that the user or the timer moves to.
function replayControls(model, draw) {
  const end = model.plot.replay.length;
  const slider = element("input", { id: "step", type: "range", min: 0, max: end, value: end, ariaLabel: "Update" });
  const play = element("button", { id: "play" });
  const moment = element("p", { id: "moment" }, momentText(model, end));
  const moveTo = (place) => {
    slider.value = place;
    moment.textContent = momentText(model, slider.valueAsNumber);
    draw(slider.valueAsNumber);
  };
  const pause = () => {
    stopReplay();
    play.textContent = "Replay training";
  };
  // The first updates move the line most, so they are shown longest.
  const playFrom = (place) => {
    moveTo(place);
    if (place === end) pause();
    else replayTimer = setTimeout(() => playFrom(place + 1), Math.max(50, 700 * 0.93 ** place));
  };
  const stepTo = (place) => {
    pause();
    moveTo(place);
  };
  play.onclick = () => {
    if (replayTimer) return pause();
    play.textContent = "Pause";
    playFrom(slider.valueAsNumber % end);
  };
  slider.oninput = () => stepTo(slider.valueAsNumber);
  const stepper = (id, ariaLabel, sign, by) =>
    element("button", { id, ariaLabel, onclick: () => stepTo(slider.valueAsNumber + by) }, sign);
  pause();
  return [
    element(
      "div",
      { className: "controls" },
      play,
      stepper("back", "One update back", "‹", -1),
      slider,
      stepper("forward", "One update forward", "›", 1),
    ),
    moment,
  ];
}

function stopReplay() {
  replayTimer = clearTimeout(replayTimer);
}

function momentText(model, place) {
  const { replay } = model.plot;
  if (place === replay.length) {
    const partial =
      replay.length - 1 < model.updates
        ? ` The replay covers the first ${whole(replay.length - 1)} of ${count(model.updates, "update")}.`
        : "";
    const differs = model.source === "last" ? "" : ", so the replay need not end on it";
    return `This is the final boundary. Training published ${sources[model.source]}${differs}.${partial}`;
  }
  const { epoch, plane } = replay[place];
  const flat = plane.slice(0, -1).every((weight) => weight === 0)
    ? " Every weight is zero, so there is no boundary."
    : "";
  const now =
    place === 0
      ? "The start."
      : `Update ${whole(place)} of ${whole(model.updates)}, in epoch ${whole(epoch)}, made for the row in the red ring.`;
  return `${now}${flat} The thin line is the final boundary.`;
}
