// The confusion matrix, and each class's precision and recall.

// Counts stay legible for mostCounted classes, and a map of shades for mostMapped.
const mostCounted = 30;
const mostMapped = 120;
const mistakesNamed = 5;

function confusionSection(quality) {
  const { classes, cells } = quality;
  const every = [...classes.keys()];
  const mistakes = cells.filter(([truth, answer]) => truth !== answer);
  const partial = classes.length > mostCounted;
  const confused = [...new Set([...mistakes.flatMap(([truth, answer]) => [truth, answer]), ...every])];
  const counted = confused.slice(0, mostCounted).sort((a, b) => a - b);
  const frame = element("div", { className: "frame", tabIndex: 0 }, matrix(quality, counted));
  const box = element("input", { id: "every-class", type: "checkbox" });
  box.onchange = () => frame.replaceChildren(matrix(quality, box.checked ? every : counted));
  const mistakeText = ([truth, answer, weight]) => [
    named(classes[truth]),
    " as ",
    named(classes[answer]),
    ` (${weighed(weight)})`,
  ];
  return section(
    "confusion",
    "Confusion matrix",
    classes.length > 2 &&
      mistakes.length > 0 &&
      element(
        "p",
        {},
        report.weighted ? "Most confused, by weight: " : "Most confused: ",
        joined(mistakes.slice(0, mistakesNamed).map(mistakeText)),
        ".",
      ),
    frame,
    aside(
      `Each line is ${report.weighted ? "the weight of " : ""}a true class’s ${report.on}, by the class predicted. `,
      partial && `Figures are given for the ${mostCounted} most confused of ${whole(classes.length)} classes. `,
      partial && classes.length <= mostMapped && element("label", {}, box, ` Show all ${classes.length} as a map`),
    ),
  );
}

// matrix shades a cell by its share of its true class. With several classes each mistake is a small share,
// so there the mistakes are shaded against the greatest of them.
function matrix({ classes, cells, weights }, shown) {
  const byCell = new Map(cells.map(([truth, answer, weight]) => [truth * classes.length + answer, weight]));
  const many = shown.length > 12;
  const worst = cells.reduce(
    (most, [truth, answer, weight]) => Math.max(most, truth === answer ? 0 : weight / weights[truth]),
    0.1,
  );
  const cell = (truth, answer) => {
    const weight = byCell.get(truth * classes.length + answer);
    if (!weight) return element("td", {}, shown.length <= 2 && "0");
    const share = weight / weights[truth];
    const title = `${classes[truth]} as ${classes[answer]}: ${weighed(weight)}, or ${percent(share)} of the class`;
    const td = element(
      "td",
      { className: truth === answer ? "right" : "wrong", title },
      shown.length <= mostCounted && weighed(weight),
    );
    td.style.setProperty("--depth", 0.08 + 0.5 * (shown.length > 2 && truth !== answer ? share / worst : share));
    return td;
  };
  const room = shown.length <= 2 ? 14 : 18;
  const header = (scope, i) =>
    element("th", { scope, title: classes[i] }, element("span", {}, element("bdi", {}, shortened(classes[i], room))));
  const longest = Math.max(...shown.map((i) => classes[i].length));
  const upright = many ? longest > 2 : longest > 4 && Math.min(longest, room) * shown.length > 44;
  const corner = element("td", { className: "corner" }, !many && "true ↓ predicted →");
  const kinds = [
    "matrix",
    shown.length <= 2 && "two",
    many && "many",
    upright && "upright",
    shown.length > mostCounted && "map",
  ];
  return element(
    "table",
    { className: kinds.filter(Boolean).join(" ") },
    element(
      "thead",
      {},
      element(
        "tr",
        {},
        corner,
        shown.map((i) => header("col", i)),
      ),
    ),
    element(
      "tbody",
      {},
      shown.map((truth) =>
        element(
          "tr",
          {},
          header("row", truth),
          shown.map((answer) => cell(truth, answer)),
        ),
      ),
    ),
  );
}

const confusionView = (quality) => beside(confusionSection(quality), classesSection(quality));

// rareFirst orders two classes. Of equals, the positive one is first.
const rareFirst = ({ weights, positive }) => [positive, 1 - positive].sort((a, b) => weights[a] - weights[b]);

function classesSection(quality) {
  const { weights, recall, positive } = quality;
  if (positive !== undefined)
    return section("classes", "Both classes, the rarer first", classesTable(quality, rareFirst(quality)));
  const order = [...weights.keys()].filter((i) => weights[i] > 0).sort((a, b) => recall[a] - recall[b]);
  const title = `${count(order.length, "class", "classes")}, the least recalled first`;
  return section("classes", title, classesTable(quality, order));
}

const classesTable = ({ classes, weights, precision, recall }, order) =>
  scrolling(
    dataTable(
      order,
      ["Class", (i) => named(classes[i])],
      ["Recall", (i) => percent(recall[i]), "figure"],
      ["Precision", (i) => percent(precision[i]), "figure"],
      [report.weighted ? "Weight" : "Rows", (i) => weighed(weights[i]), "figure"],
    ),
  );
