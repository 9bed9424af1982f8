/* Draws a Viewer's marks and paths, and finds the marks under a point. Only Viewer uses it; viewer.js gives the fields. */

const MARK_RADIUS = 7; // px: the ring of a mark that would otherwise be too small to see
const MARK_REACH = 10; // px beyond its ring within which a tap still picks a mark
const CROWD = 500; // marks in sight. More are dots with no halo or label, which would hide the picture.
const DOT_RADIUS = 2; // px
const LARGE_RADIUS = 60; // px: a chosen mark that is larger has its outline lit, in place of a ring around it
const CHOSEN_STYLE = { colour: "#4fd8ff", width: 3 };

/** The marks that are in sight, each with its place and radius on the screen. */
function placeMarks(viewer) {
  const placed = [];
  for (const mark of viewer.marks) {
    const [x, y] = viewer.toScreen(mark.x, mark.y);
    const radius = Math.max((mark.radius ?? 0) * viewer.scale, MARK_RADIUS);
    const inSight = x > -radius && y > -radius && x < viewer.width + radius && y < viewer.height + radius;
    if (inSight) placed.push({ mark, x, y, radius });
  }
  return placed;
}

/** The marks that a tap may mean, the nearest first. */
function marksNear(viewer, x, y) {
  const distance = spot => Math.hypot(spot.x - x, spot.y - y);
  const near = placeMarks(viewer).filter(spot => spot.mark.id != null && distance(spot) <= spot.radius + MARK_REACH);
  return near.sort((a, b) => distance(a) - distance(b)).map(spot => spot.mark);
}

function drawPaths(context, viewer) {
  for (const { points, kind } of viewer.paths) {
    context.beginPath();
    for (const point of points) context.lineTo(...viewer.toScreen(...point));
    strokeAs(context, viewer.kinds[kind], true);
  }
}

function drawMarks(context, viewer) {
  const placed = placeMarks(viewer);
  const isCrowded = placed.length > CROWD;
  for (const spot of placed.toReversed()) {
    const isDot = isCrowded && spot.radius === MARK_RADIUS;
    traceMark(context, viewer, isDot ? { ...spot, radius: DOT_RADIUS } : spot);
    strokeAs(context, viewer.kinds[spot.mark.kind], !isCrowded);
  }
  const chosen = placed.filter(spot => spot.mark.id != null && spot.mark.id === viewer.selected);
  for (const spot of chosen) {
    const isLarge = spot.mark.outline && spot.radius > LARGE_RADIUS;
    traceMark(context, viewer, isLarge ? spot : { ...spot, mark: {}, radius: spot.radius + 5 });
    strokeAs(context, CHOSEN_STYLE, true);
  }
  drawLabels(context, viewer, isCrowded ? chosen : [...chosen, ...placed]);
}

function traceMark(context, viewer, { mark, x, y, radius }) {
  context.beginPath();
  if (mark.outline && radius > MARK_RADIUS) {
    for (const point of mark.outline) context.lineTo(...viewer.toScreen(...point));
    context.closePath();
  } else {
    context.arc(x, y, radius, 0, 2 * Math.PI);
  }
}

/** A dark halo under the line keeps it visible on bright ground. */
function strokeAs(context, { colour, width = 1.5, dashed = false }, withHalo) {
  context.setLineDash(dashed ? [4, 3] : []);
  if (withHalo) {
    Object.assign(context, { strokeStyle: "#0009", lineWidth: width + 2 });
    context.stroke();
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke();
}

/** The point of a mark's ring or outline that its label stands beside. */
function topRightOf(viewer, { mark, x, y, radius }) {
  if (!mark.outline || radius <= MARK_RADIUS) return [x + 0.75 * radius, y - 0.75 * radius];
  const outermost = mark.outline.reduce((best, point) => (point[0] - point[1] > best[0] - best[1] ? point : best));
  return viewer.toScreen(...outermost);
}

/** A label that would cover an earlier one is left out, until the reader zooms in. */
function drawLabels(context, viewer, placed) {
  const HEIGHT = 14;
  const taken = [];
  context.setLineDash([]);
  Object.assign(context, { font: "600 12px system-ui, sans-serif", strokeStyle: "#000c", lineWidth: 3 });
  for (const spot of placed) {
    const { mark } = spot;
    if (mark.label == null) continue;
    const [x, y] = topRightOf(viewer, spot);
    const width = context.measureText(mark.label).width + 3;
    const left = Math.min(x + 4, viewer.width - width);
    const base = Math.max(y - 2, HEIGHT);
    const covers = other => Math.abs(other.base - base) < HEIGHT && left < other.right && other.left < left + width;
    if (taken.some(covers)) continue;
    taken.push({ left, right: left + width, base });
    context.fillStyle = viewer.kinds[mark.kind].colour;
    context.strokeText(mark.label, left, base);
    context.fillText(mark.label, left, base);
  }
}

