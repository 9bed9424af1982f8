/* Turns the report's views and contacts into what a Viewer shows, and into each contact's close-up. */

const KINDS = {
  found: { label: IS_SONAR ? "Contact" : "Ship", colour: "#ffc800" },
  dark: { label: "Dark: not on AIS", colour: "#ff5050", width: 2.5 },
  accepted: { label: "Accepted", colour: "#4ade80" },
  rejected: { label: "Rejected", colour: "#c9a0ff", dashed: true },
  land: { label: "Dropped: on land", colour: "#aab4c0", width: 1, dashed: true },
  structure: { label: "Dropped: a structure", colour: "#ff9d5c", width: 1, dashed: true },
  ghost: { label: "Dropped: a ghost", colour: "#7fb2ff", width: 1, dashed: true },
  track: { label: "Track", colour: "#4fb0ff" },
};

/** A dark ship stays red when it is accepted. */
function kindOf({ verdict, facts }) {
  return facts.dark && verdict !== "rejected" ? "dark" : verdict ?? "found";
}

/** The marks of those contacts that lie in the view, and then of what was dropped there. */
function marksOf(view, shown) {
  const marks = shown.filter(contact => contact.view === view && contact.outline).map(contact => ({
    ...markAround(view.frame, contact.outline),
    id: contact.id,
    kind: kindOf(contact),
    label: contact.verdict === "accepted" ? `${contact.label} ✓` : contact.label,
  }));
  const dropped = view.dropped.map(([, facts]) => ({ ...markAround(view.frame, cornersOf(facts.box)), kind: facts.reason }));
  return [...marks, ...dropped];
}

/** Each view's lowest picture is loaded from the start, as printing cannot wait for it. */
const basePictures = new Map(views.map(view => [view, element("img", { src: view.pictures[0]?.image ?? "data:," })]));

/** All that `Viewer.update` takes, but for the marks. */
function backgroundOf(view) {
  const { frame } = view;
  const matrix = [...frame.matrix, 0, 0];
  const pictures = view.pictures.map(({ image, box, min_scale }, index) => (
    { image: index ? image : basePictures.get(view), box, matrix, minScale: min_scale }
  ));
  return {
    ...layoutOf(frame, view.box),
    pictures,
    paths: view.tracks.map(track => ({ points: framed(frame, track), kind: "track" })),
  };
}

/** A large scene's overview is reduced. Close up, its ships' own pictures are laid over it. */
function closeUpsIn(view) {
  const [a, b] = view.frame.matrix;
  const base = basePictures.get(view);
  if (base.naturalWidth >= view.box[2] - view.box[0]) return [];
  const placing = { matrix: [...view.frame.matrix, 0, 0], minScale: 1 / Math.hypot(a, b) };
  const inView = contacts.filter(contact => contact.view === view && contact.close_up && !contact.close_up.frame);
  return inView.flatMap(contact => contact.close_up.pictures.map(({ image, box }) => ({ image, box, ...placing })));
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** A contact's pictures with their titles and a scale bar, as an SVG, or null if it has none. */
function closeUpOf(contact) {
  if (!contact.close_up) return null;
  const { pictures, outline } = contact.close_up;
  const frame = contact.close_up.frame ?? contact.view.frame;
  const [left, top, right, bottom] = boundsOf(framed(frame, pictures.flatMap(({ box }) => cornersOf(box))));
  const letter = Math.max((right - left) / (pictures.length > 1 ? 30 : 20), (bottom - top) / 24);
  const write = (x, y, text, size = letter) => svg("text", { x, y, "font-size": size, "fill": "currentColor" }, text);

  const layers = pictures.map(({ image, box: [x, y, x2, y2] }) => (
    svg("image", { href: image, x, y, width: x2 - x, height: y2 - y, preserveAspectRatio: "none" })
  ));
  layers.push(svg("polygon", { points: outline.join(" ") }));
  const parts = [svg("g", { transform: `matrix(${frame.matrix} 0 0)` }, ...layers)];

  const titled = pictures.filter(picture => picture.title);
  for (const { box, title } of titled) {
    const [start, , end] = boundsOf(framed(frame, cornersOf(box)));
    parts.push(write(start, top - letter / 3, title, Math.min(letter, (1.6 * (end - start)) / title.length)));
  }
  const above = titled.length ? 1.3 * letter : 0;
  const below = frame.is_in_metres ? 1.5 * letter : 0;
  if (frame.is_in_metres) {
    const length = Number(roundLength((right - left) / 3).toPrecision(1));
    parts.push(svg("rect", { x: left, y: bottom + 0.7 * letter, width: length, height: letter / 4, fill: "currentColor" }));
    parts.push(write(left + length + letter / 2, bottom + 1.2 * letter, `${length} m`));
  }
  return svg("svg", {
    "class": "close-up",
    "role": "img",
    "aria-label": `Picture of ${titleOf(contact)}`,
    "viewBox": [left, top - above, right - left, bottom - top + above + below].join(" "),
    "preserveAspectRatio": "xMinYMin",
  }, ...parts);
}

