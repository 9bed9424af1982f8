/* The report on paper: the summary, the maps, a table of the contacts, and each one's picture and facts. */

const MAP_WIDTH = 680; // px, which fits A4 and Letter
const MAP_HEIGHT = 450; // px at most, so that two fit on a page
const MAP_MARGIN = 0.06; // of its size, so that the arrow and the legend hide little
const PRINT_DENSITY = 2.5;

/** Lays out the contacts that the list shows, in its order, less the rejected ones. It says what was left out. */
function layOutPaper(paper, list) {
  const printed = list.shown.filter(contact => contact.verdict !== "rejected");
  const rejected = list.shown.length - printed.length;
  const filtered = contacts.length - list.shown.length;
  const leftOut = [rejected && `${rejected} rejected`, filtered && `${filtered} by a filter`].filter(Boolean);
  const isPlaced = printed.some(contact => contact.position);
  const facts = [
    ...runFacts(),
    ["Review", accountOfReview()],
    ["Printed", counted(printed.length, NOUN) + (leftOut.length ? `; left out: ${leftOut.join(" and ")}` : "")],
    ["Datum", isPlaced ? "WGS 84" : ""],
  ];
  const withContacts = new Set(printed.map(contact => contact.view));
  const mapped = views.filter(view => withContacts.has(view) || view.tracks.length || views.length === 1);
  const section = (title, ...parts) => element("section", {}, element("h2", {}, title), ...parts);
  paper.replaceChildren(
    element("h1", {}, `${HEADING}: ${REPORT.name}`),
    element("p", { className: "failed" }, failures()),
    fillFacts(element("dl"), facts),
    section("Files", outcomesTable()),
    ...mapped.map(view => printedMap(view, printed, mapped.length > 2 && view.frame.north == null ? 0.48 : 1)),
  );
  if (!printed.length) return;
  const spared = isPlaced ? ["file", "mmsi"] : []; // for room; the cards have them
  const table = contactsTable(printed, list.columns.filter(column => !spared.includes(column.key)));
  paper.append(section(capitalised(`${NOUN}s`), table), section("Pictures", ...printed.map(printedCard)));
}

/** `share` is of the page's width. */
function printedMap(view, printed, share) {
  const background = backgroundOf(view);
  const [left, top, right, bottom] = background.bounds;
  const width = Math.round(share * MAP_WIDTH);
  const height = Math.round(Math.min(Math.max((width * (bottom - top)) / (right - left), 160), share * MAP_HEIGHT));
  const container = element("div", { style: `width: ${width}px; height: ${height}px` });
  const map = new Viewer(container, { label: view.title, kinds: KINDS });
  const pictures = background.pictures.slice(0, 1);
  const [across, down] = [MAP_MARGIN * (right - left), MAP_MARGIN * (bottom - top)];
  const bounds = [left - across, top - down, right + across, bottom + down];
  map.update({ ...background, bounds, pictures, marks: marksOf(view, printed), width, height, density: PRINT_DENSITY });
  map.drawNow();
  const caption = element("figcaption", {}, shortName(view.title));
  return element("figure", { className: "map", style: `width: ${width}px` }, container, caption);
}

function contactsTable(printed, columns) {
  const row = (tag, text) => element("tr", {}, ...columns.map(column => (
    element(tag, { className: column.numeric ? "numeric" : "" }, text(column) ?? "")
  )));
  const body = element("tbody");
  for (const contact of printed) body.append(row("td", column => column.text(contact)));
  return element("table", { className: "contacts" }, element("thead", {}, row("th", column => column.title)), body);
}

function printedCard(contact) {
  const facts = [...factsOf(contact), ["Review", contact.verdict ?? "unreviewed"], ["Note", contact.note]];
  const parts = [element("h3", {}, titleOf(contact)), closeUpOf(contact), fillFacts(element("dl"), facts)];
  return element("div", { className: IS_SONAR ? "card wide" : "card" }, ...parts);
}

