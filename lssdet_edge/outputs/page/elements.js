/* Small helpers for every page. None of them parses HTML, so a user's text always stays text.
 *
 *   element(tag, properties, ...children)   a new element; a child is a node or a text, and null is left out
 *   setText(node, text)                     changes the text only if it differs, so a reader's selection survives
 *   formatPosition([longitude, latitude])   "33.71234, -118.21234", latitude first, as maps take it
 *   formatMinutes([longitude, latitude])    "48° 26.7438′ N, 68° 49.6840′ W", as charts and plotters have it
 *   formatTime(iso)                         "2024-05-01 12:00:03", from an ISO 8601 time in UTC
 *   formatBearing(degrees)                  "007°"
 *   roundLength(most)                       the largest of 1, 2, 5, 10, 20, ... that is at most `most`
 *
 * The four formats give "" for a missing value.
 */

function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    const isAttribute = name === "role" || name.includes("-");
    if (isAttribute) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.filter(child => child != null));
  return node;
}

function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

function formatPosition(position, decimals = 5) {
  return position ? `${position[1].toFixed(decimals)}, ${position[0].toFixed(decimals)}` : "";
}

function formatMinutes(position) {
  function inMinutes(degrees, hemispheres) {
    const minutes = Math.round(Math.abs(degrees) * 60e4) / 1e4;
    const text = `${Math.floor(minutes / 60)}° ${(minutes % 60).toFixed(4).padStart(7, "0")}′`;
    return `${text} ${hemispheres[degrees < 0 ? 1 : 0]}`.replaceAll(" ", "\u00a0");
  }
  return position ? `${inMinutes(position[1], "NS")}, ${inMinutes(position[0], "EW")}` : "";
}

function formatTime(iso) {
  return iso ? iso.slice(0, 19).replace("T", " ") : "";
}

function formatBearing(degrees) {
  return degrees == null ? "" : `${String((Math.round(degrees) + 360) % 360).padStart(3, "0")}°`;
}

function roundLength(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find(step => step * power <= most) ?? 1);
}

