/* The report on the screen: it joins the viewer, the list and the detail panel, and keeps them on one contact. */

const byId = id => document.getElementById(id);
let chosen = null; // a contact, or null while the summary is shown
let shownView = null;
let isUsingKeys = false;
let mayBeLost = false; // whether there are verdicts that are neither kept in the browser nor saved

recallReview();
const viewer = new Viewer(byId("viewer"), { label: "Overview", kinds: KINDS, onPick: id => go(contacts[id - 1]) });
const detail = new DetailPanel(byId("detail"));
const list = new ContactList(byId("list"), {
  label: capitalised(`${NOUN}s`),
  columns: listColumns(),
  filters: listFilters(),
  rowClass: contact => `${contact.verdict ?? ""} ${contact.facts.dark ? "dark" : ""}`,
  onSelect: go,
  onShown: followFilters,
});
const viewMenu = element(
  "select",
  { "className": "views", "aria-label": "View", "oninput": () => showView(views[viewMenu.selectedIndex]) },
  ...views.map(view => element("option", {}, shortName(view.title))),
);
const button = (text, key, onclick) => element("button", { title: `Key: ${key}`, onclick }, text);
const verdictButtons = {
  accepted: button("Accept", "A", () => judge("accepted")),
  rejected: button("Reject", "R", () => judge("rejected")),
};
const zoomButton = button("Zoom to", "Z", zoomToChosen);
const noteBox = element("input", { "placeholder": "Note", "aria-label": "Note", "oninput": takeNote });

// Showing

function showView(view) {
  if (!view || view === shownView) return;
  shownView = view;
  viewMenu.selectedIndex = views.indexOf(view);
  const background = backgroundOf(view);
  viewer.update({ ...background, pictures: [...background.pictures, ...closeUpsIn(view)] });
  viewer.fit();
  showMarks();
}

function showMarks() {
  if (shownView) viewer.update({ marks: marksOf(shownView, list.shown) });
}

/** A view that the filters have left empty gives way to one that they have not. */
function followFilters(shown) {
  if (!shown.some(contact => contact.view === shownView)) showView(shown[0]?.view);
  showMarks();
}

function show(contact) {
  chosen = contact;
  byId("summary").hidden = Boolean(contact);
  byId("detail").hidden = !contact;
  list.select(contact?.id ?? null);
  viewer.select(contact?.id ?? null);
  if (!contact) return;
  showView(contact.view);
  viewer.reveal(contact.id);
  const closeUp = closeUpOf(contact);
  const picture = closeUp && element("button", { title: "Enlarge", className: "enlarge", onclick: enlarge }, closeUp);
  detail.show({ title: titleOf(contact), picture, facts: factsOf(contact) });
  zoomButton.hidden = !contact.outline;
  showReview();
}

function showFile(name) {
  showView(contacts.find(contact => contact.file === name)?.view ?? views.find(view => view.title === name));
  const option = searched.findIndex(file => file.name === name) + 1;
  if (searched.length > 1) list.setFilter("File", option);
}

function zoomToChosen() {
  if (!chosen?.outline) return;
  showView(chosen.view);
  const { radius } = markAround(chosen.view.frame, chosen.outline);
  const [a, b] = chosen.view.frame.matrix;
  const span = Math.max(6 * radius, (IS_SONAR ? 20 : 96) * Math.hypot(a, b));
  viewer.reveal(chosen.id, Math.min(viewer.width, viewer.height) / span);
}

function enlarge() {
  byId("enlarged").replaceChildren(closeUpOf(chosen), element("button", { autofocus: true }, "Close"));
  byId("enlarged").showModal();
}

// The address names the chosen contact, so that Back, a reload and a link all lead to it.

/** Steps by key share one entry of the history, or Back would have hundreds to go through. */
function go(contact) {
  if (contact === chosen) return;
  const address = `#${contact?.id ?? "summary"}`;
  if (isUsingKeys && chosen && contact) location.replace(address);
  else location.assign(address);
  show(contact);
}

function followAddress() {
  const contact = contacts[Number(location.hash.slice(1)) - 1] ?? null;
  if (contact !== chosen) show(contact);
}

// Reviewing

/** Gives the verdict and goes on to the next contact. The same verdict again takes it back. */
function judge(verdict) {
  if (!chosen) return;
  const index = list.shown.indexOf(chosen);
  const next = index < 0 ? null : list.shown[index + 1];
  chosen.verdict = chosen.verdict === verdict ? null : verdict;
  reviewChanged();
  if (chosen.verdict && next) go(next);
}

function judgeAllListed(verdict) {
  const open = list.shown.filter(contact => !contact.verdict);
  if (!confirm(`Mark ${counted(open.length, `unreviewed ${NOUN}`)} as ${verdict}?`)) return;
  for (const contact of open) contact.verdict = verdict;
  reviewChanged();
}

function takeNote() {
  chosen.note = noteBox.value;
  mayBeLost = !keepReview();
}

async function openReview() {
  const [file] = byId("open").files;
  let taken = 0;
  try {
    taken = takeReview(await file.text());
  } catch (error) {
    console.warn(error);
  }
  if (taken) reviewChanged();
  else alert(`${file.name} is not a review of these ${NOUN}s.`);
  byId("open").value = "";
}

function reviewChanged() {
  mayBeLost = !keepReview();
  redrawReview();
}

function redrawReview() {
  list.refresh();
  showMarks();
  showReview();
}

function showReview() {
  setText(byId("progress"), accountOfReview() + (mayBeLost ? ". This browser does not keep it: save it." : ""));
  if (!chosen) return;
  for (const verdict of VERDICTS) verdictButtons[verdict].ariaPressed = chosen.verdict === verdict;
  noteBox.value = chosen.note;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || byId("enlarged").open) return;
  if (event.target.matches("input, select")) return;
  const action = {
    a: () => judge("accepted"),
    r: () => judge("rejected"),
    j: () => list.step(1),
    k: () => list.step(-1),
    z: zoomToChosen,
    escape: () => go(null),
  }[event.key.toLowerCase()];
  action?.();
}

// Starting

document.title = `${HEADING}: ${REPORT.name}`;
setText(document.querySelector("h1"), HEADING);
setText(byId("totals"), totals());
setText(byId("failures"), failures());
byId("summary").append(
  fillFacts(element("dl"), runFacts()),
  outcomesTable(showFile),
  element("p", { className: "hint" }, `Choose a ${NOUN}. Keys: J next, K previous, A accept, R reject, Z zoom to it.`),
);
byId("detail").hidden = true;
byId("viewer").append(viewMenu);
verdictButtons.accepted.className = "accept";
verdictButtons.rejected.className = "reject";
detail.actions.append(verdictButtons.accepted, verdictButtons.rejected, zoomButton, noteBox);
list.setItems(contacts);
showReview();

byId("to-summary").onclick = () => go(null);
byId("print").onclick = () => print();
byId("open").onchange = openReview;
byId("enlarged").onclick = () => byId("enlarged").close();
byId("save").onclick = () => {
  saveReview();
  mayBeLost = false;
  showReview();
};
byId("more").onchange = ({ target }) => {
  if (target.value === "open") byId("open").click();
  else judgeAllListed(target.value);
  target.value = "";
};
addEventListener("keydown", () => { isUsingKeys = true; }, true);
addEventListener("pointerdown", () => { isUsingKeys = false; }, true);
addEventListener("keydown", onKey);
addEventListener("hashchange", followAddress);
addEventListener("beforeprint", () => layOutPaper(byId("paper"), list));
addEventListener("afterprint", () => byId("paper").replaceChildren());
addEventListener("beforeunload", event => mayBeLost && event.preventDefault());
addEventListener("storage", () => { // the same report, in another tab
  recallReview();
  redrawReview();
});
addEventListener("load", () => { // the views' pictures are there
  showView(contacts[0]?.view ?? views[0]);
  followAddress();
});
