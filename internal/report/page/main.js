// Starts the page, and draws it again whenever the address changes.

// Each name that an address may hold, with what it opens.
const places = new Map((report.labels ?? []).map((label) => [label.name, { label }]));
for (const classifier of report.classifiers) {
  classifier.gain = classifier.accuracy === null ? null : classifier.accuracy - classifier.baseline;
  places.set(classifier.name, { classifier });
  for (const model of classifier.body?.models ?? []) {
    Object.assign(model, { classifier, name: classifier.name + model.suffix });
    places.set(model.name, { classifier, model });
  }
}

// placeOf also finds the classifier of a model that the page had no room for.
function placeOf(name) {
  if (places.has(name)) return places.get(name);
  return { missing: name, classifier: report.classifiers.find((each) => name.startsWith(`${each.name}=`)) };
}

let shownPlace = null;

function draw() {
  const view = readAddress();
  const asked = view.name ? placeOf(view.name) : null;
  const first = showList(view, asked?.classifier) ?? report.classifiers[0];
  const place = asked ?? places.get(first?.name);
  if (place !== shownPlace) showDetail(place);
  refreshLinks([place?.classifier?.name, place?.model?.name, place?.label?.name].filter(Boolean));
}

function showDetail(place) {
  shownPlace = place;
  stopReplay();
  resetCharts();
  byID("detail").hidden = !place;
  if (!place) return;
  const { classifier, model, label, missing } = place;
  const contents = element(
    "div",
    {},
    !byID("list").hidden &&
      element("a", { id: "to-list", href: addressWith({}), onclick: backToList }, "↑ All classifiers"),
    missing && missingView(missing, classifier),
    classifier && classifierView(classifier, model),
    label && labelView(label),
  );
  byID("detail").replaceChildren(...contents.childNodes);
}

function missingView(name, classifier) {
  return [
    heading("h2", "Not in this report"),
    notice(
      "failed",
      "This page has nothing named ",
      quoted(name),
      ". The models file may lack it, or the report may have left it out. ",
      classifier && "Its classifier follows.",
    ),
  ];
}

function backToList(event) {
  event.preventDefault();
  const target = byID("table").querySelector("a[aria-current]") ?? byID("filter");
  target.scrollIntoView({ block: "center" });
  target.focus({ preventScroll: true });
}

// arrive follows any change of address that the page did not make. The browser puts back the scroll
// position of a step that was visited before, and a new address scrolls to what it names.
function arrive() {
  const left = [shownPlace?.model?.name, shownPlace?.classifier?.name];
  draw();
  const { name } = readAddress();
  if (history.state?.visited) {
    const row = [...document.querySelectorAll("#table a, #model-list a")].findLast(({ changes }) =>
      left.includes(changes.name),
    );
    if (document.activeElement === document.body) row?.focus({ preventScroll: true });
    return;
  }
  history.replaceState({ visited: true }, "");
  if (name) revealDetail();
}

showOverview();
setUpList();
arrive();
window.onpopstate = arrive;
matchMedia("screen and (prefers-color-scheme: dark)").onchange = () => {
  shownPlace = null;
  draw();
};
