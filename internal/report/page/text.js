// The page's data, and how it becomes text. The scripts of this folder are joined into one module.

const report = JSON.parse(document.getElementById("data").textContent);
const byID = (id) => document.getElementById(id);

// element is the only way in which text reaches the page: a string child is never read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// named keeps a name's writing direction from disturbing the sentence around it, and lets it wrap
// after a slash or an equals sign. In a table, only a very long word may break.
function named(name) {
  const parts = (name ?? "").split(/(?<=[/=])/);
  const className = parts.some((part) => part.length > 48) ? "long" : "";
  return element(
    "bdi",
    { className },
    parts.map((part, i) => [i > 0 && element("wbr"), part]),
  );
}
const quoted = (name) => element("span", {}, "“", named(name), "”");
const code = (text) => element("code", {}, text);
const aside = (...text) => element("p", { className: "aside" }, ...text);
const notice = (tone, ...text) => element("p", { className: `notice ${tone}` }, ...text);
const section = (id, title, ...children) => element("section", { id }, element("h3", {}, title), ...children);
const sideBySide = (...sections) => sections.some(Boolean) && element("div", { className: "pair" }, sections);
const beside = (...parts) => element("div", { className: "beside" }, parts);
const sentence = (text) => `${text.replace(/^[a-z]/, (letter) => letter.toUpperCase())}.`;
const joined = (parts, separator = ", ") => parts.map((part, i) => [i > 0 && separator, part]);

// A heading takes the focus when a link opens what is under it.
const heading = (tag, ...text) => element(tag, { className: "title", tabIndex: -1 }, ...text);

// facts takes [term, value] pairs, and leaves out those that are false.
const facts = (...pairs) =>
  element(
    "dl",
    { className: "facts" },
    pairs.filter(Boolean).map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value))),
  );

const wholeFormat = new Intl.NumberFormat("en-GB");
const whole = (n) => wholeFormat.format(n);
const count = (n, noun, plural = `${noun}s`) => `${whole(n)} ${n === 1 ? noun : plural}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

// judgedRows counts the rows that a figure of quality is on, as in "1,200 held-out rows".
const judgedRows = (n) => count(n, report.on.slice(0, -1));
const decimal = (x) => x?.toFixed(3) ?? "–";

// weighed writes a sum of rows' weights, which is a count unless --weight says otherwise.
const weighed = (weight) => (weight >= 100 || Number.isInteger(weight) ? whole(Math.round(weight)) : figure(weight, 3));

// percent never rounds an imperfect share up to 100%.
function percent(share) {
  if (share === null) return "–";
  return share === 1 ? "100%" : `${Math.min(100 * share, 99.9).toFixed(1)}%`;
}

// points writes a difference of two shares, in percentage points.
const gainFormat = new Intl.NumberFormat("en-GB", {
  signDisplay: "exceptZero",
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
});
const points = (gain) => (gain === null ? "–" : gainFormat.format(100 * gain).replace("-", "−"));

// figure writes a number of any size. The data has null for one that is not finite.
function figure(x, digits = 4) {
  if (x === null) return "–";
  const rounded = Number(x.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 10 ** Math.max(digits, 7));
  return (plain ? String(rounded) : rounded.toExponential()).replace(/^-/, "−");
}

const className = (model, positive) =>
  `${model.classifier.label} = ${positive ? model.positive : (model.negative ?? "any other")}`;
const shortened = (name, most = 32) => (name.length > most ? `${name.slice(0, most - 1).toWellFormed()}…` : name);

// advice sets the flags, which are in backquotes, as code.
const advice = (kind) => aside(concerns[kind].action.split("`").map((text, i) => (i % 2 ? code(text) : text)));
const verdictLabel = (verdict) => element("span", { className: `dot ${verdict}` }, verdict);

const balancing = report.tradeoff ? "" : " If a rare class matters, try `--class-weight balanced`.";

// The kinds of concern. Each classifier's own reasons come worded in the data.
const concerns = {
  failed: {
    title: "failed",
    tag: "failed",
    action: "There are no weights, so predict has no answer. Mend the cause and train again.",
  },
  stale: {
    title: "stale",
    tag: "stale",
    action:
      "Its new rows failed a gate, so `--partial` kept this earlier classifier. Mend the data, or accept the change with `--force`.",
  },
  leak: {
    title: "may leak the label",
    tag: "leak?",
    action: "Check that the column is known before the label is. If it is not, leave it out with `--exclude`.",
  },
  baseline: {
    title: "no better than the baseline",
    tag: "weak",
    action: "Always giving the commonest class does about as well. Add features or try `--basis relu`." + balancing,
  },
  "lost-class": {
    title: "lost a class",
    tag: "lost class",
    action: "No row of some class is answered rightly. Add rows of it." + balancing,
  },
};
