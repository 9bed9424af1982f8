/* What the report opens with, on the screen and on paper: the totals, how it was made, and each file's outcome. */

const HEADING = IS_SONAR ? "Side-scan contact report" : "Ship report";
const NOUN = IS_SONAR ? "contact" : "ship";
const failedFiles = REPORT.run.files.filter(file => file.failed);

function totals() {
  const darks = contacts.filter(contact => contact.facts.dark).length;
  const dark = contacts.some(({ facts }) => "dark" in facts) ? `, ${darks} dark,` : "";
  return `${counted(contacts.length, NOUN)}${dark} in ${counted(searched.length, "file")}`;
}

/** Empty if all went well. */
function failures() {
  const { problems } = REPORT.run;
  const files = failedFiles.length && `${counted(failedFiles.length, "file")} failed`;
  return [files, problems.length && counted(problems.length, files ? "other problem" : "problem")].filter(Boolean).join(", ");
}

function runFacts() {
  const { model, threshold, facts } = REPORT.run;
  const times = distinct(contact => formatTime(contact.facts.time));
  const classes = distinct(contact => contact.facts.class);
  const countOf = name => contacts.filter(contact => contact.facts.class === name).length;
  return [
    ["Found", totals()],
    ["Classes", classes.length > 1 ? classes.map(name => `${name}: ${countOf(name)}`).join(", ") : ""],
    ["Seen", times.length ? `${[...new Set([times[0], times.at(-1)])].join(" to ")} UTC` : ""],
    ["Model", `${model}, at a threshold of ${threshold}`],
    ...Object.entries(facts),
    ["Made", `${REPORT.made}, by lssdet-edge ${REPORT.version}`],
  ];
}

/** What went wrong comes first. With `onChoose`, the name of a file that was searched is a button. */
function outcomesTable(onChoose = null) {
  const row = (name, text, className = "") => (
    element("tr", { className }, element("th", { scope: "row" }, name), element("td", {}, text))
  );
  const nameOf = ({ name }) => (
    onChoose ? element("button", { title: name, onclick: () => onChoose(name) }, shortName(name)) : shortName(name)
  );
  const body = element("tbody");
  for (const { name, text } of failedFiles) body.append(row(shortName(name), `Failed: ${text}`, "failed"));
  for (const problem of REPORT.run.problems) body.append(row("Problem", problem, "failed"));
  for (const file of searched) body.append(row(nameOf(file), file.text));
  const head = element("thead", {}, element("tr", {}, element("th", {}, "File"), element("th", {}, "Outcome")));
  return element("table", { className: "outcomes" }, head, body);
}

