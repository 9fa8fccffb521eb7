// The page's data, and how it becomes text. The scripts of this folder are joined into one module.

const report = JSON.parse(document.getElementById("data").textContent);
const byID = (id) => document.getElementById(id);

// element is the only way in which text reaches the page: a string child is never read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// named keeps a name's writing direction from disturbing the sentence around it, and lets a long
// name wrap after a slash.
const named = (name) =>
  element(
    "bdi",
    {},
    (name ?? "").split(/(?<=\/)/).flatMap((part) => [part, element("wbr")]),
  );
const quoted = (name) => element("span", {}, "“", named(name), "”");
const code = (text) => element("code", {}, text);
const aside = (...text) => element("p", { className: "aside" }, ...text);
const notice = (tone, ...text) => element("p", { className: `notice ${tone}` }, ...text);
const section = (id, title, ...children) => element("section", { id }, element("h3", {}, title), ...children);

const wholeFormat = new Intl.NumberFormat("en-GB");
const whole = (n) => wholeFormat.format(n);
const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

// percent never rounds an imperfect share up to 100%.
function percent(share) {
  if (share === null) return "–";
  return share === 1 ? "100%" : `${Math.min(100 * share, 99.9).toFixed(1)}%`;
}

// figure writes a number of any size. The data has null for one that is not finite.
function figure(x, digits = 4) {
  if (x === null) return "–";
  const rounded = Number(x.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 10 ** Math.max(digits, 7));
  return (plain ? String(rounded) : rounded.toExponential()).replace(/^-/, "−");
}

const className = (model, positive) =>
  `${model.label} = ${positive ? model.positive : (model.negative ?? "any other")}`;
const shortened = (name) => (name.length > 32 ? `${name.slice(0, 31)}…` : name);
const linkTo = (model) => element("a", { href: `#${encodeURIComponent(model.name)}` }, named(model.name));

// The reasons for attention. Those that are not verdicts have a tag for the table and a warning.
const concerns = {
  failed: {
    title: "failed",
    meaning: "The input or the arithmetic failed, so there are no weights.",
  },
  leak: {
    title: "split by one feature",
    meaning: "One feature tells the classes apart alone. That is usually a leak of the label.",
    tag: "leak?",
    warning: (model) => [
      quoted(model.separatingFeature),
      " separates the classes alone. That is usually a leak: check that it is known before the label is.",
    ],
  },
  baseline: {
    title: "no better than a guess",
    meaning: "Always answering with the larger class would be as accurate.",
    tag: "weak",
    warning: (model) =>
      `Its accuracy of ${percent(model.accuracy)} is no better than the ${percent(model.baseline)} ` +
      "of always answering with the larger class.",
  },
  "few-rows": {
    title: "with too few rows",
    meaning: "So few rows can almost always be separated, whatever their labels.",
    tag: "few rows",
    warning: (model) =>
      `The verdict means little: ${count(model.rows, "row")} in ${count(report.terms.length, "dimension")} ` +
      "can almost always be separated, whatever their labels.",
  },
  "likely-non-separable": {
    title: "likely non-separable",
    meaning: "Training stopped with mistakes left, and neither answer was proved.",
  },
  "non-separable": {
    title: "non-separable",
    meaning: "Proved: no weights get every row right. Witness rows show where.",
  },
};

const verdictLabel = (verdict) => element("span", { className: `dot ${verdict}` }, verdict);
