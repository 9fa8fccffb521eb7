// What every chart shares.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faded = (name, alpha) => Chart.helpers.color(colour(name)).alpha(alpha).rgbString();

// resetCharts frees the charts that were last shown, and takes up the colours of the current theme.
function resetCharts() {
  Object.values(Chart.instances).forEach((chart) => chart.destroy());
  Object.assign(Chart.defaults, {
    animation: false,
    maintainAspectRatio: false,
    color: colour("faint"),
    borderColor: colour("rule"),
  });
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Object.assign(Chart.defaults.plugins.legend.labels, { usePointStyle: true, boxWidth: 8, boxHeight: 8 });
}

// newChart returns a chart and the frame to put in the page. The chart takes the frame's size.
function newChart(description, size, config) {
  const canvas = element("canvas", { role: "img", ariaLabel: description });
  const frame = element("div", { className: `chart ${size}` }, canvas);
  return { frame, chart: new Chart(canvas, config) };
}

// axis labels its ticks with as many digits as tell them apart, at any magnitude.
function axis(title, options = {}) {
  const callback = (value, _, ticks) => {
    const [first, last] = [ticks[0].value, ticks.at(-1).value];
    const digits = 3 + Math.ceil(Math.log10(Math.max(Math.abs(first), Math.abs(last)) / Math.abs(last - first)));
    return figure(value, Math.min(Math.max(digits || 3, 3), 17));
  };
  const ticks = { callback, maxRotation: 0, maxTicksLimit: 8, includeBounds: false, ...options.ticks };
  return {
    type: "linear",
    title: { display: true, text: title },
    grid: { color: faded("rule", 0.6) },
    ...options,
    ticks,
  };
}

const countAxis = (title, options) => axis(title, { ...options, ticks: { precision: 0, callback: whole } });

const shareAxis = (title, options) =>
  axis(title, { min: 0, max: 1, ...options, ticks: { maxTicksLimit: 6, callback: (x) => `${figure(100 * x)}%` } });

// guide is a dashed line between two points, to compare a chart's data with.
const guide = (label, from, to) => ({
  label,
  data: [from, to],
  order: 1,
  showLine: true,
  borderColor: colour("faint"),
  borderDash: [4, 4],
  borderWidth: 1,
  pointStyle: "line",
  pointRadius: 0,
  pointHitRadius: 0,
  pointHoverRadius: 0,
});
