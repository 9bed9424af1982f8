/* The live page. It follows the newest pings, scene and contact, until the reader picks something or moves the picture. */

const byId = id => document.getElementById(id);

const contacts = []; // in the log's order
const files = new Map(); // by serial
let vessel = null;
let shownContact = null; // its id, while the detail panel has a contact
let isPicked = false; // whether the reader chose what the detail panel has
let newestScene = null; // the last file that came with its picture, unless pings have come since
let awaited = null; // the file whose scene is being drawn
let alarmNames = [];

const waterfall = new Waterfall(byId("waterfall"), { kinds: KINDS, onPick: pickContact });
const scene = new SceneViewer(byId("scene"), { kinds: KINDS, onPick: pickContact });
const closeUp = new CloseUp();
const detail = new DetailPanel(byId("detail"), { hint: "The newest contact will show here, or any that you pick." });
const contactList = new ContactList(byId("contacts"), {
  label: "Contacts",
  columns: CONTACT_COLUMNS,
  sort: { key: "line", descending: true },
  onSelect: contact => pickContact(contact.id),
});
const fileList = new ContactList(byId("files"), {
  label: "Files",
  columns: FILE_COLUMNS,
  sort: { key: "read", descending: true },
  rowClass: file => (file.failed ? "failed" : ""),
  onSelect: pickFile,
});

function isFollowing() {
  return !isPicked && (byId("scene").hidden ? waterfall : scene).atHome;
}

/** `then` is called once it is in sight. */
function stageWaterfall(then = () => {}) {
  awaited = null;
  byId("scene").hidden = true;
  byId("waterfall").hidden = false;
  waterfall.update({});
  then();
  caption();
}

async function stageScene(file, then = () => {}) {
  if (!file.frame) {
    awaited = file;
    await draw(file).catch(console.warn);
    if (awaited !== file) return; // the reader has gone on to something else
  }
  awaited = null;
  if (!file.frame) return;
  byId("scene").hidden = false;
  byId("waterfall").hidden = true;
  scene.show(file, contacts);
  then();
  describeShownContact();
  caption();
}

function caption() {
  const { name, problem } = scene.file ?? {};
  const ofScene = problem ? `${name} has no picture: ${problem}` : name;
  const ofPings = waterfall.atHome ? waterfall.layout?.source : "Earlier pings";
  const text = awaited ? `Drawing ${awaited.name}` : byId("scene").hidden ? ofPings : ofScene;
  if (text) setText(byId("showing"), text);
  byId("back").hidden = isFollowing();
}

function showContact(id) {
  shownContact = id;
  describeShownContact();
  waterfall.select(id);
  scene.select(id);
}

function describeShownContact() {
  if (!shownContact || !waterfall.layout) return;
  const contact = contacts[shownContact - 1];
  const picture = closeUp.of(contact, files.get(contact.mark?.file));
  detail.show(describeContact(contact, picture, vessel));
}

function pickContact(id) {
  isPicked = true;
  const { mark } = contacts[id - 1];
  showContact(id);
  contactList.select(id);
  if (mark?.file) stageScene(files.get(mark.file), () => scene.reveal(id));
  else if (mark) stageWaterfall(() => waterfall.reveal(id));
  caption();
}

function pickFile(file) {
  isPicked = true;
  showContact(null);
  detail.show(describeFile(file));
  if (file.shape) stageScene(file);
  else if (file.row > waterfall.layout.first) stageWaterfall(() => waterfall.showRow(file.row));
  caption();
}

function showLatest() {
  if (newestScene) {
    showContact(null);
    stageScene(newestScene);
    detail.show(describeFile(newestScene));
  } else {
    stageWaterfall();
    showContact(contacts.at(-1)?.id);
    if (!contacts.length) detail.clear();
  }
}

function backToLatest() {
  isPicked = false;
  contactList.select(null);
  fileList.select(null);
  waterfall.fit();
  scene.fit();
  showLatest();
}

function showList(name) {
  for (const each of ["contacts", "files"]) {
    byId(each).hidden = each !== name;
    byId(`${each}-tab`).ariaPressed = each === name;
  }
}

function onFiles(more) {
  for (const file of more) {
    files.set(file.serial, { id: file.serial, ...file });
    if (file.frame || file.row) newestScene = file.frame ? files.get(file.serial) : null;
  }
  // A failure is no longer listed once that file has been read again.
  const lastReading = new Map([...files.values()].map(file => [file.name, file]));
  const listed = [...files.values()].filter(file => !file.failed || lastReading.get(file.name) === file);
  const failures = listed.filter(file => file.failed).length;
  fileList.setItems(listed);
  setText(byId("files-tab"), `${listed.length} ${listed.length === 1 ? "file" : "files"}${failures ? `, ${failures} failed` : ""}`);
  byId("files-tab").classList.toggle("failed", failures > 0);
  byId("tabs").hidden = false;
  if (isFollowing()) showLatest();
}

function onContacts(more) {
  const before = contacts.length;
  for (const contact of more) contacts[contact.line - 1] = { ...contact, id: contact.line };
  contactList.setItems(contacts.filter(Boolean));
  waterfall.markContacts(contacts);
  if (scene.file) scene.show(scene.file, contacts);
  if (isFollowing()) showLatest();
  if (contacts.length > before) beep(880, 0.15);
}

async function onState(state) {
  const hasNewPings = state.waterfall.end > (waterfall.layout?.end ?? Infinity);
  await waterfall.grow(state.waterfall);
  if (hasNewPings && newestScene && state.state === "running") {
    newestScene = null;
    if (isFollowing()) showLatest();
  }
  vessel = state.vessel;
  describeShownContact();
  showStatus(state.state, state.alarms);
  setText(byId("figures"), state.figures.join(" · "));
  setText(byId("vessel"), describeVessel());
  caption();
}

function onSilence() {
  vessel = vessel && { ...vessel, isFresh: false };
  describeShownContact();
  showStatus("no answer", [{ name: "no answer", detail: "The stream does not answer. What is shown is old." }]);
  setText(byId("vessel"), describeVessel());
}

function describeVessel() {
  if (!vessel) return "";
  const position = formatMinutes([vessel.lon, vessel.lat]);
  if (vessel.isFresh) return vessel.heading == null ? position : `${position}, heading ${formatBearing(vessel.heading)}`;
  const when = vessel.time == null ? "" : ` at ${new Date(1000 * vessel.time).toISOString().slice(11, 19)} UTC`;
  return `Last fix${when}: ${position}`;
}

function showStatus(state, alarms) {
  const names = alarms.map(alarm => alarm.name);
  if (names.join() !== alarmNames.join()) {
    if (names.some(name => !alarmNames.includes(name))) beep(440, 1);
    alarmNames = names;
    // A screen reader speaks the names. It would never finish with details that change every second.
    const item = name => element("li", {}, element("strong", {}, name), element("span", { "aria-live": "off" }));
    byId("alarms").replaceChildren(...names.map(item));
  }
  alarms.forEach((alarm, at) => setText(byId("alarms").children[at].lastChild, alarm.detail));
  setText(byId("state"), names.length ? `Alarm (${state})` : state);
  document.body.classList.toggle("alarmed", names.length > 0);
  document.title = names.length ? `ALARM: ${names.join(", ")}` : "lssdet stream";
}

let speaker = null;

function beep(hertz, seconds) {
  if (!byId("sound").checked) return;
  speaker ??= new AudioContext();
  const tone = new OscillatorNode(speaker, { frequency: hertz });
  tone.connect(new GainNode(speaker, { gain: 0.3 })).connect(speaker.destination);
  tone.start();
  tone.stop(speaker.currentTime + seconds);
}

byId("sound").onchange = () => beep(880, 0.15);
byId("back").onclick = backToLatest;
waterfall.homeButton.addEventListener("click", backToLatest);
byId("contacts-tab").onclick = () => showList("contacts");
byId("files-tab").onclick = () => showList("files");
document.addEventListener("keydown", event => event.key === "Escape" && backToLatest());
watchStream({ nextRow: () => waterfall.nextRow, onFiles, onContacts, onState, onSilence });
