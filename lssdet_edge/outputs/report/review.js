/* The reader's verdicts and notes: kept in the browser as they are made, and saved or opened as GeoJSON.
 *
 * datasets/reviews.py reads the saved file.
 */

const VERDICTS = ["accepted", "rejected"];
const STORAGE_KEY = `lssdet-review-${REPORT.key}`;

/** Takes the review that this browser has kept. A browser that is set to keep nothing throws. */
function recallReview() {
  let kept = {};
  try {
    kept = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {};
  } catch {
    return;
  }
  for (const contact of contacts) [contact.verdict, contact.note] = kept[contact.id] ?? [null, ""];
}

/** Returns whether the browser kept it. */
function keepReview() {
  const touched = contacts.filter(contact => contact.verdict || contact.note);
  const kept = Object.fromEntries(touched.map(({ id, verdict, note }) => [id, [verdict, note]]));
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(kept));
    return true;
  } catch {
    return false;
  }
}

/** Every contact as `-o` writes it, with `review` and `note`. By `images`, training knows the images again. */
function reviewAsGeoJSON() {
  const features = contacts.map(({ position, facts, verdict, note }) => ({
    type: "Feature",
    geometry: position && { type: "Point", coordinates: position },
    properties: { ...facts, review: verdict, note: note || null },
  }));
  const images = views.map(({ title, box, unit }) => ({ name: title, width: box[2], height: box[3], unit }));
  return { type: "FeatureCollection", features, ...(IS_SONAR ? {} : { images }) };
}

function saveReview() {
  const file = new Blob([JSON.stringify(reviewAsGeoJSON()), "\n"], { type: "application/geo+json" });
  element("a", { href: URL.createObjectURL(file), download: `${REPORT.name}-review.geojson` }).click();
}

/** Takes the verdicts and notes that a saved review has for these contacts, and returns how many contacts got one. */
function takeReview(text) {
  const keyOf = facts => JSON.stringify([facts.image ?? facts.source, facts.box]);
  const saved = new Map(JSON.parse(text).features.map(({ properties }) => [keyOf(properties), properties]));
  let taken = 0;
  for (const contact of contacts) {
    const { review, note } = saved.get(keyOf(contact.facts)) ?? {};
    const hasVerdict = VERDICTS.includes(review);
    if (hasVerdict) contact.verdict = review;
    if (note) contact.note = String(note);
    if (hasVerdict || note) taken += 1;
  }
  return taken;
}

function accountOfReview() {
  const [accepted, rejected] = VERDICTS.map(verdict => contacts.filter(each => each.verdict === verdict).length);
  return `${accepted} accepted, ${rejected} rejected, ${contacts.length - accepted - rejected} unreviewed`;
}

