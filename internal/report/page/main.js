// Starts the page. The address holds the chosen model, so that a link or the back button finds it.

function choose() {
  const name = new URLSearchParams(`name=${location.hash.slice(1)}`).get("name");
  const model = report.models.find((each) => each.name === name) ?? report.models[0];
  byID("detail").hidden = !model;
  if (model) {
    markChosen(model);
    showDetail(model);
  }
}

showOverview();
showTable();
choose();
matchMedia("(prefers-color-scheme: dark)").onchange = choose;
window.onhashchange = () => {
  choose();
  const { top } = byID("detail").getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.7) byID("detail").scrollIntoView();
};
