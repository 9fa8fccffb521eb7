// Draws where a function of the two axes is zero, whether that is a line or a curve.

const cellPixels = 6;

// planeScore returns a plane's score at a point. A plane is its weights and then its bias, and
// powers gives each weight's term as exponents of x and y.
function planeScore(plane, powers) {
  return (x, y) => powers.reduce((sum, [i, j], k) => sum + plane[k] * x ** i * y ** j, plane.at(-1));
}

// trace cuts the chart into triangles, takes the score as linear in each, and returns the outline
// of the positive side (which includes zero) and the boundary as paths.
function trace({ chartArea: area, scales }, score) {
  const steps = (from, length) => {
    const cells = Math.max(1, Math.ceil(length / cellPixels));
    return Array.from({ length: cells + 1 }, (_, i) => from + (i * length) / cells);
  };
  const xs = steps(area.left, area.width);
  const grid = steps(area.top, area.height).map((y) =>
    xs.map((x) => ({ x, y, score: score(scales.x.getValueForPixel(x), scales.y.getValueForPixel(y)) })),
  );
  const paths = { positive: new Path2D(), boundary: new Path2D() };
  for (let row = 1; row < grid.length; row++) {
    const [above, below] = [grid[row - 1], grid[row]];
    let runStart = null; // of cells that are wholly positive, which one rectangle covers
    for (let i = 1; i <= xs.length; i++) {
      const corners = i < xs.length ? [above[i - 1], above[i], below[i], below[i - 1]] : [];
      const positives = corners.filter((corner) => corner.score >= 0).length;
      if (positives === 4) {
        runStart ??= xs[i - 1];
        continue;
      }
      if (runStart !== null) paths.positive.rect(runStart, above[0].y, xs[i - 1] - runStart, below[0].y - above[0].y);
      runStart = null;
      if (positives > 0) {
        traceTriangle(paths, [corners[0], corners[1], corners[2]]);
        traceTriangle(paths, [corners[2], corners[3], corners[0]]);
      }
    }
  }
  return paths;
}

function traceTriangle(paths, corners) {
  const inside = [];
  const crossings = [];
  corners.forEach((a, i) => {
    const b = corners[(i + 1) % 3];
    if (a.score >= 0) inside.push(a);
    if (a.score >= 0 !== b.score >= 0) {
      const t = a.score / (a.score - b.score);
      crossings.push({ x: a.x + t * (b.x - a.x), y: a.y + t * (b.y - a.y) });
      inside.push(crossings.at(-1));
    }
  });
  const follow = (path, points) => points.forEach(({ x, y }, i) => (i === 0 ? path.moveTo(x, y) : path.lineTo(x, y)));
  follow(paths.positive, inside);
  follow(paths.boundary, crossings);
}

function shadeSides({ ctx, chartArea: area }, { positive }) {
  const negative = new Path2D(positive);
  negative.rect(area.left, area.top, area.width, area.height);
  ctx.fillStyle = faded("positive", 0.09);
  ctx.fill(positive);
  ctx.fillStyle = faded("negative", 0.09);
  ctx.fill(negative, "evenodd");
}

function stroke({ ctx }, path, style, width) {
  ctx.save();
  Object.assign(ctx, { strokeStyle: style, lineWidth: width, lineCap: "round" });
  ctx.stroke(path);
  ctx.restore();
}
