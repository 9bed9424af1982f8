/* Lays a picture's own x and y into a Viewer. A frame has the fields of a Frame in report/content.py.
 *
 *   cornersOf(box)              the four points of [left, top, right, bottom]
 *   boundsOf(points)            the box around them
 *   framed(frame, points)       the points as the frame lays them
 *   markAround(frame, points)   the place, radius and outline of a Viewer's mark
 *   layoutOf(frame, box)        the bounds, scale and north of a Viewer that shows that box
 */

const cornersOf = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];

function framed({ matrix: [a, b, c, d] }, points) {
  return points.map(([x, y]) => [a * x + c * y, b * x + d * y]);
}

function boundsOf(points) {
  const [xs, ys] = [points.map(point => point[0]), points.map(point => point[1])];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function markAround(frame, points) {
  const outline = framed(frame, points);
  const [left, top, right, bottom] = boundsOf(outline);
  return { x: (left + right) / 2, y: (top + bottom) / 2, radius: Math.hypot(right - left, bottom - top) / 2, outline };
}

function layoutOf(frame, box) {
  return { bounds: boundsOf(framed(frame, cornersOf(box))), metresPerUnit: frame.is_in_metres ? 1 : null, north: frame.north };
}

