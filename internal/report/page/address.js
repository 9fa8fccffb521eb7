// The address holds all that the reader has chosen, as in #NAME?filter=leak&sort=-rows&page=2, and the
// page is drawn from the address alone. So Back, reload and links need nothing of their own.

const settings = ["search", "filter", "sort", "page"];

function readAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  // Unlike decodeURIComponent, this lets a stray % stand for itself.
  const view = { name: new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get("name") };
  const given = new URLSearchParams(query);
  for (const setting of settings) view[setting] = given.get(setting) ?? "";
  return view;
}

// addressWith returns the present address after some changes.
function addressWith(changes) {
  const view = { ...readAddress(), ...changes };
  const query = String(new URLSearchParams(settings.filter((key) => view[key]).map((key) => [key, view[key]])));
  const name = encodeURIComponent(view.name).replace(/%3D|%2F/g, decodeURIComponent);
  return `#${name}${query && `?${query}`}`;
}

// go adds a step to the history, unless the address stays the same or the step is too small for one.
function go(changes, { replace = false } = {}) {
  const address = new URL(addressWith(changes), location.href);
  const method = replace || address.href === location.href ? "replaceState" : "pushState";
  // The browser restores the page's scroll position on Back, but not that of a list drawn afresh.
  if (method === "pushState") history.replaceState({ visited: true, listTop: byID("model-list")?.scrollTop }, "");
  history[method]({ visited: true }, "", address);
  draw();
}

// link changes the address and then calls arrive. It is a real link, so it can be copied or opened in a new tab.
function link(changes, arrive, ...text) {
  const anchor = element("a", { href: addressWith(changes), changes }, ...text);
  anchor.onclick = (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    arrive();
  };
  return anchor;
}

// linkTo opens a classifier, a model or a label. With no page in the address, the table turns to it.
const linkTo = (name, text = named(name)) => link({ name, page: "" }, revealDetail, text);
const filterLink = (filter, ...text) => link({ name: "", filter, search: "", page: "" }, revealList, ...text);

function refreshLinks(chosen) {
  for (const anchor of document.querySelectorAll("main a")) {
    if (!anchor.changes) continue;
    anchor.href = addressWith(anchor.changes);
    anchor.ariaCurrent = chosen.includes(anchor.changes.name) || null;
  }
}

// reveal moves the focus, and scrolls unless the target is already well in view.
function reveal(target) {
  const { top } = target.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.6) target.scrollIntoView();
  target.focus({ preventScroll: true });
}

const revealDetail = () => reveal(byID("detail").querySelector(".opened") ?? byID("detail").querySelector(".title"));
const revealList = () => reveal(byID("filter"));
