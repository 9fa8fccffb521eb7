// The replay of a model's training, on its scatter plot.

let replayTimer;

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
  // The first updates move the line most, so they are shown longest. A long replay then skips some.
  const next = (place) => Math.min(place + (place < 50 ? 1 : Math.ceil(end / 500)), end);
  const playFrom = (place) => {
    moveTo(place);
    if (place === end) pause();
    else replayTimer = setTimeout(() => playFrom(next(place)), Math.max(50, 700 * 0.93 ** place));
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
  const { replay, errors, rows, positive, negative, powers } = model.plot;
  const { updates, source } = model.detail;
  if (place === replay.length) {
    const partial =
      replay.length - 1 < updates
        ? ` The replay covers the first ${whole(replay.length - 1)} of ${count(updates, "update")}.`
        : "";
    const differs = source === "last" ? "" : ", so the replay need not end on it";
    return `This is the final boundary, which gets ${whole(errors)} of ${count(rows, "training row")} wrong. Training published ${sources[source]}${differs}.${partial}`;
  }
  const { epoch, plane } = replay[place];
  const flat = plane.slice(0, -1).every((weight) => weight === 0)
    ? " Every weight is zero, so there is no boundary."
    : "";
  const now =
    place === 0
      ? "The start."
      : `Update ${whole(place)} of ${whole(updates)}, in epoch ${whole(epoch)}, made for the row in the red ring.`;
  const score = planeScore(plane, powers);
  const right = positive.filter((row) => score(...row) > 0).length + negative.filter((row) => score(...row) < 0).length;
  const drawn = positive.length + negative.length;
  return `${now}${flat} Now ${whole(drawn - right)} of the ${count(drawn, "row")} drawn ${drawn - right === 1 ? "is" : "are"} wrong. The thin line is the final boundary.`;
}
