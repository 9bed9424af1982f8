/* How a contact is listed, marked and described. A contact is a line of the log, whose number is its `id`. */

const KINDS = {
  "other": { label: "Contact", colour: "#ffc800" },
  "wreck": { label: "Wreck", colour: "#ff7a3d", width: 2 },
  "water column": { label: "In the water column", colour: "#ff7de9", dashed: true },
};

const CONTACT_COLUMNS = [
  { key: "line", title: "No.", width: 4, numeric: true, text: contact => contact.line, descending: true },
  { key: "class", title: "Class", width: 11, text: contact => contact.properties.class },
  { key: "where", title: "Where", width: 17, text: whereIs },
  { key: "size", title: "Size, m", width: 9, text: sizeOf, value: contact => contact.properties.length_m, descending: true },
  { key: "score", title: "Score", width: 5, text: contact => contact.properties.score.toFixed(2), descending: true },
  { key: "time", title: "UTC", width: 7, text: shortTime, value: contact => contact.properties.time, descending: true },
];

function isSonar(contact) {
  return "ping" in contact.properties;
}

function positionOf(contact) {
  return contact.geometry?.coordinates;
}

function whereIs(contact) {
  const { range_m, side, image } = contact.properties;
  if (!isSonar(contact)) return image;
  return `${range_m.toFixed(0)} m ${side}${positionOf(contact) ? "" : ", no position"}`;
}

function sizeOf(contact) {
  const sides = [contact.properties.length_m, contact.properties.width_m].filter(Boolean);
  return sides.map(metres => metres.toFixed(isSonar(contact) ? 1 : 0)).join(" × ");
}

function shortTime(contact) {
  return contact.properties.time?.slice(11, 19) ?? "";
}

/** A Viewer's mark for a contact, from its outline in that frame. */
function markOf(contact, frame, outline) {
  const kind = Object.hasOwn(KINDS, contact.properties.class) ? contact.properties.class : "other";
  return { ...markAround(frame, outline), id: contact.id, label: contact.line, kind };
}

/** A contact's own picture, with its outline and a scale. */
class CloseUp extends Viewer {
  #serial = null;

  constructor() {
    super(element("div", { id: "close-up" }), { label: "The contact's picture", kinds: KINDS });
  }

  /** Gives the element that shows it, or null if it has none. `file` is that of a ship's scene. */
  of(contact, file) {
    const { mark } = contact;
    if (!mark || (file && !file.covered)) return null;
    if (contact.serial === this.#serial) return this.container;
    this.#serial = contact.serial;
    const frame = file?.frame ?? { matrix: [mark.pixel, 0, 0, -mark.row], is_in_metres: true };
    const address = `contact-picture/${contact.line}?${contact.serial}`;
    const image = file ? brightened(address, this) : address;
    this.update({
      ...layoutOf(frame, mark.box),
      pictures: [{ image, box: mark.box, matrix: [...frame.matrix, 0, 0] }],
      marks: [{ ...markOf(contact, frame, mark.ring ?? cornersOf(contact.properties.box)), id: null, label: null }],
    });
    this.fit();
    return this.container;
  }
}

/** What a DetailPanel shows of it. `vessel` is the stream's, and may be null. */
function describeContact(contact, picture, vessel) {
  const facts = contact.properties;
  const position = positionOf(contact);
  const withUnit = (value, unit) => (value || value === 0 ? `${value} ${unit}` : null);
  return {
    title: `No. ${contact.line}: ${facts.class}`,
    picture,
    facts: [
      [vessel?.isFresh ? "From here" : "From last fix", isSonar(contact) && position && vessel ? wayTo(position, vessel) : null],
      ["Position", formatPosition(position, 6) || "none"],
      ["Deg, min", formatMinutes(position)],
      ["Size", withUnit(sizeOf(contact), "m")],
      ["Height", withUnit(facts.height_m?.toFixed(1), "m")],
      ["Axis", formatBearing(facts.bearing)],
      ["Passed", isSonar(contact) ? `${facts.range_m.toFixed(1)} m to ${facts.side}` : null],
      ["Time", withUnit(formatTime(facts.time), "UTC")],
      ["Score", facts.score.toFixed(2)],
      ["Id", facts.id],
      ["Source", facts.source ?? facts.image],
    ],
  };
}

/** The range and the true bearing along a great circle and, with a heading, how far that is off the bow. */
function wayTo([lon, lat], vessel) {
  const EARTH_RADIUS = 6371009; // m
  const { sin, cos, atan2, hypot, PI } = Math;
  const [from, to, across] = [vessel.lat, lat, lon - vessel.lon].map(degrees => (degrees * PI) / 180);
  const east = cos(to) * sin(across);
  const north = cos(from) * sin(to) - sin(from) * cos(to) * cos(across);
  const metres = EARTH_RADIUS * atan2(hypot(east, north), sin(from) * sin(to) + cos(from) * cos(to) * cos(across));
  const bearing = (atan2(east, north) * 180) / PI;
  const range = metres < 1852 ? `${metres.toFixed(0)} m` : `${(metres / 1852).toFixed(2)} NM`;
  const way = `${range} at ${formatBearing(bearing)} true`;
  if (vessel.heading == null || !vessel.isFresh) return way;
  const turn = ((((bearing - vessel.heading) % 360) + 540) % 360) - 180;
  return `${way}, ${Math.abs(turn).toFixed(0)}° to ${turn < 0 ? "port" : "starboard"} of the bow`;
}

