/* The report's contacts, and how those of each job are worded: the list's columns and filters, and the facts. */

const IS_SONAR = REPORT.run.task === "segment";
const DECIMALS = IS_SONAR ? 6 : 5; // of a position

/** Each has the fields of an Entry in content.py, and the reader's `verdict` and `note`. */
const contacts = REPORT.sheets.flatMap(({ view, entries }) => entries.map(entry => {
  const [position, facts] = entry.record;
  return { ...entry, view, position, facts, file: facts.image ?? facts.source, verdict: null, note: "" };
}));
contacts.forEach((contact, index) => {
  contact.id = index + 1;
  contact.label = contact.facts.id ?? contact.id;
});

const views = REPORT.sheets.map(sheet => sheet.view).filter(Boolean);
const searched = REPORT.run.files.filter(file => !file.failed);

const lastPart = name => name.match(/([^\\/]*)[\\/]*$/)[1];
const namesakes = new Map(); // how many files have each name
for (const { name } of REPORT.run.files) namesakes.set(lastPart(name), (namesakes.get(lastPart(name)) ?? 0) + 1);

/** A file's name without its folders, unless another file has that name too. */
const shortName = name => (namesakes.get(lastPart(name)) > 1 ? name : lastPart(name));

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = text => text[0].toUpperCase() + text.slice(1);
const fixed = (value, decimals, unit = "") => (value == null ? "" : value.toFixed(decimals) + unit);
const metres = (value, unit = " m") => fixed(value, IS_SONAR ? 1 : 0, unit);
const distinct = value => [...new Set(contacts.map(value))].filter(Boolean).sort();
const titleOf = contact => `${capitalised(contact.facts.class)} ${contact.label}`;
const mmsiOf = facts => (facts.mmsi == null ? "" : String(facts.mmsi).padStart(9, "0"));

function identityOf(facts) {
  if (!("dark" in facts)) return "";
  if (facts.dark == null) return "Cannot tell";
  return facts.dark ? "Dark" : facts.name || mmsiOf(facts);
}

/** [name, text] pairs. What is not known has no text. */
function factsOf({ facts, position, file }) {
  const width = facts.width_m == null ? "" : ` × ${metres(facts.width_m, "")}`;
  const size = facts.length_m == null ? "" : `${metres(facts.length_m, "")}${width} m`;
  const place = [["Position", formatPosition(position, DECIMALS)]];
  const own = IS_SONAR ? [
    ["Deg, min", formatMinutes(position)],
    ["Grid", facts.easting != null && `${metres(facts.easting, " E")}, ${metres(facts.northing, " N")} (${facts.crs})`],
    ["Size", size],
    ["Height", metres(facts.height_m) || (facts.side && "not measured")],
    ["Range", facts.side && `${metres(facts.range_m)} to ${facts.side}, ping ${facts.ping}`],
    ["Sightings", facts.sightings > 1 && `${facts.sightings}, within ${metres(facts.spread_m)}`],
  ] : [
    ["AIS", identityOf(facts)],
    ["MMSI", facts.mmsi != null && `${mmsiOf(facts)}, ${metres(facts.ais_distance_m)} from its track`],
    ["Size", size],
    ["Axis", formatBearing(facts.bearing)],
    ["Peak", fixed(facts.peak_db, 0, " dB over the sea")],
    ["Incidence", fixed(facts.incidence, 1, "°")],
  ];
  const last = [
    ["Score", facts.score.toFixed(2)],
    ["Time", facts.time && `${formatTime(facts.time)} UTC`],
    ["Pixels", !position && facts.box.map(Math.round).join(", ")],
    ["File", shortName(file)],
    ["Also seen", facts.also_seen],
  ];
  return [...place, ...own, ...last].filter(([, text]) => text);
}

/** The columns that say something about these contacts. */
function listColumns() {
  const measure = (key, title, text = value => metres(value, "")) => ({
    key, title, width: title.length, numeric: true, descending: true,
    text: contact => text(contact.facts[key]),
    value: contact => contact.facts[key],
  });
  const degrees = (key, title, axis) => ({
    key, title, width: DECIMALS + 3 + (1 - axis), numeric: true,
    text: contact => fixed(contact.position?.[axis], DECIMALS),
    value: contact => contact.position?.[axis],
  });
  const darkness = ({ facts }) => (facts.dark == null ? 1 : 2 * facts.dark);
  const columns = [
    { key: "label", title: IS_SONAR ? "ID" : "No.", width: IS_SONAR ? 8 : 4, text: contact => contact.label },
    { key: "review", title: "Review", width: 7, text: contact => contact.verdict ?? "" },
    (IS_SONAR || distinct(contact => contact.facts.class).length > 1)
      && { key: "class", title: "Class", width: 11, text: contact => contact.facts.class },
    measure("score", "Score", score => score.toFixed(2)),
    { key: "dark", title: "AIS", width: 12, descending: true, text: ({ facts }) => identityOf(facts), value: darkness },
    measure("length_m", "Length, m"),
    IS_SONAR && measure("width_m", "Width, m"),
    measure("height_m", "Height, m"),
    measure("peak_db", "Peak, dB", peak => fixed(peak, 0)),
    degrees("latitude", "Latitude", 1),
    degrees("longitude", "Longitude", 0),
    { key: "time", title: "Time, UTC", width: 17, text: ({ facts }) => formatTime(facts.time),
      value: ({ facts }) => facts.time && Date.parse(facts.time) },
    searched.length > 1 && { key: "file", title: "File", width: 16, text: contact => shortName(contact.file) },
    { key: "mmsi", title: "MMSI", width: 9, text: ({ facts }) => mmsiOf(facts) },
  ].filter(Boolean);
  const isAlways = column => ["label", "review", "score"].includes(column.key);
  return columns.filter(column => isAlways(column) || contacts.some(contact => column.text(contact)));
}

/** The menus that would tell some of these contacts from others. */
function listFilters() {
  const byValue = (label, all, value, values = distinct(value), text = each => each) => values.length > 1 && {
    label,
    options: [{ label: all }, ...values.map(each => ({ label: text(each), test: contact => value(contact) === each }))],
  };
  const byTime = (length, suffix) => {
    const start = contact => formatTime(contact.facts.time).slice(0, length);
    return byValue("Time", "Any time", start, distinct(start), each => each + suffix);
  };
  const verdicts = { Unreviewed: null, Accepted: "accepted", Rejected: "rejected" };
  const darks = { "Dark": true, "On AIS": false, "AIS cannot tell": null };
  const byName = (label, all, value, named) => (
    byValue(label, all, value, Object.values(named), each => Object.keys(named).find(name => named[name] === each))
  );
  return [
    byName("Review", "Any review", contact => contact.verdict, verdicts),
    contacts.some(({ facts }) => "dark" in facts) && byName("AIS", "Dark or not", ({ facts }) => facts.dark, darks),
    byValue("Class", "Any class", contact => contact.facts.class),
    byTime(10, "") || byTime(13, ":00") || byTime(16, ""), // days, or else hours, or else minutes
    byValue("File", "Any file", contact => contact.file, searched.map(file => file.name), shortName),
  ].filter(Boolean);
}

