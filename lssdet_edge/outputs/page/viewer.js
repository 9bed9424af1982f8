/* A picture that zooms and pans by mouse, touch and keys, with marks, a scale bar, a north arrow and a legend.
 *
 *   const viewer = new Viewer(container, {
 *     label,    what it shows, for a screen reader
 *     kinds,    { name: { label, colour, width?, dashed? } }: how marks and paths look. The legend has those in use.
 *     onPick,   (id) => ...: a tap on a mark. Tapping again goes on to the next of the marks that overlap there.
 *     onDraw,   (context, viewer) => ...: draws more over each frame, in CSS pixels, such as a waterfall's time marks
 *     follow,   "top" or "bottom": the edge at which the content grows. The home view then fills the width and stays
 *               at that edge. Without it, the home view shows everything.
 *   });
 *
 * The container needs a size of its own. Content is in any unit, with x to the right and y downward.
 *
 *   viewer.update({     changes only what is named, and redraws. Call it with {} after drawing into a picture's canvas.
 *     bounds,           [left, top, right, bottom]. As they grow, the view follows unless the reader has moved it.
 *     metresPerUnit,    for the scale bar; null hides it
 *     north,            degrees clockwise from up, for the arrow; null hides it
 *     pictures,         [{ image, box, matrix?, minScale? }], the lowest first. `image` is a canvas, a bitmap or a URL,
 *                       which is loaded when first in sight: keep the same object to keep it loaded. It fills `box`,
 *                       [left, top, right, bottom], after the canvas transform `matrix`, from `minScale` upward.
 *     marks,            [{ id, x, y, kind, label?, radius?, outline?: [[x, y], ...] }], the most important first.
 *                       An outline shows once `radius` is large enough on the screen. One with no id cannot be picked.
 *     paths,            [{ points: [[x, y], ...], kind }], such as a track
 *     density,          canvas pixels to a CSS pixel, if not the screen's: more for printing
 *   });
 *   viewer.select(id)            rings that mark, or none for null. It does not call onPick.
 *   viewer.reveal(id, scale?)    pans to the mark if it is out of sight, and zooms in to at least that scale
 *   viewer.fit()                 goes back to the home view; viewer.atHome says whether it is there
 *   viewer.toScreen(x, y), viewer.toContent(x, y), viewer.scale (CSS pixels a unit), viewer.width, viewer.height
 *   await viewer.drawNow()       draws with every picture in sight loaded, into viewer.canvas
 */

class Viewer {
  static MOST_MAGNIFIED = 24; // screen pixels to one of the finest picture's

  bounds = [0, 0, 1, 1];
  metresPerUnit = null;
  north = null;
  pictures = [];
  marks = [];
  paths = [];
  density = null;
  selected = null;
  atHome = true;
  scale = 1;
  centre = [0, 0];
  width = 1;
  height = 1;
  #images = new WeakMap();
  #frame = null;
  #lastTap = [];
  #finestPixel = Infinity; // in content units

  constructor(container, { label, kinds = {}, onPick = () => {}, onDraw = () => {}, follow = null }) {
    Object.assign(this, { container, kinds, onPick, onDraw, follow });
    const keys = "Arrow keys pan, plus and minus zoom, and 0 goes back.";
    this.canvas = element("canvas", { tabIndex: 0, role: "application", "aria-label": `${label}. ${keys}` });
    this.scaleBar = element("div", { className: "scale-bar", hidden: true });
    this.arrow = element("div", { className: "north", role: "img", "aria-label": "North", hidden: true }, "N");
    this.legend = element("ul", { className: "legend", "aria-label": "Legend" });
    const button = (text, name, onclick) => element("button", { title: name, "aria-label": name, onclick }, text);
    this.homeButton = follow ? button("Latest", "Follow the latest", () => this.fit())
                             : button("Fit", "Fit everything in", () => this.fit());
    const buttons = element(
      "div",
      { className: "viewer-buttons" },
      button("+", "Zoom in", () => this.zoom(2)),
      button("−", "Zoom out", () => this.zoom(1 / 2)),
      this.homeButton,
    );
    container.classList.add("viewer");
    container.append(this.canvas, buttons, this.arrow, this.scaleBar, this.legend);
    watchGestures(this.canvas, this);
    new ResizeObserver(() => this.#draw()).observe(container);
  }

  update(content) {
    Object.assign(this, content);
    if (content.marks || content.paths) this.#fillLegend();
    this.#changed();
  }

  select(id) {
    this.selected = id;
    this.#changed();
  }

  reveal(id, scale = 0) {
    const mark = this.marks.find(each => each.id === id);
    if (!mark) return;
    const [x, y] = this.toScreen(mark.x, mark.y);
    const margin = 2 * MARK_RADIUS;
    const inSight = x >= margin && y >= margin && x <= this.width - margin && y <= this.height - margin;
    if (inSight && scale <= this.scale) return;
    this.scale = Math.max(this.scale, scale);
    this.#moveTo(mark.x, mark.y);
  }

  fit() {
    this.atHome = true;
    this.#changed();
  }

  pan(dx, dy) {
    this.#moveTo(this.centre[0] - dx / this.scale, this.centre[1] - dy / this.scale);
  }

  /** What lies at (x, y) on the screen stays there. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const [heldX, heldY] = this.toContent(x, y);
    const least = this.#wholeScale() / 2;
    const most = Math.max(Viewer.MOST_MAGNIFIED / this.#finestPixel, 4096 * least, this.scale);
    this.scale = Math.min(Math.max(this.scale * factor, least), most);
    this.#moveTo(heldX - (x - this.width / 2) / this.scale, heldY - (y - this.height / 2) / this.scale);
  }

  tap(x, y) {
    const near = marksNear(this, x, y).map(mark => mark.id);
    if (!near.length) return;
    const [lastX, lastY, picked = []] = this.#lastTap;
    const again = Math.hypot(x - lastX, y - lastY) < MARK_RADIUS / 2 && picked.at(-1) === this.selected;
    const next = again ? near.find(id => !picked.includes(id)) : undefined;
    const id = next ?? near[0];
    this.#lastTap = [x, y, next === undefined ? [id] : [...picked, id]];
    this.select(id);
    this.onPick(id);
  }

  toScreen(x, y) {
    return [(x - this.centre[0]) * this.scale + this.width / 2, (y - this.centre[1]) * this.scale + this.height / 2];
  }

  toContent(x, y) {
    return [(x - this.width / 2) / this.scale + this.centre[0], (y - this.height / 2) / this.scale + this.centre[1]];
  }

  async drawNow() {
    this.#draw();
    await Promise.allSettled(this.pictures.map(picture => this.#images.get(picture)?.decode()));
    this.#draw();
  }

  #moveTo(x, y) {
    const [left, top, right, bottom] = this.bounds;
    this.centre = [Math.min(Math.max(x, left), right), Math.min(Math.max(y, top), bottom)];
    this.atHome = false;
    this.#changed();
  }

  #wholeScale() {
    const [left, top, right, bottom] = this.bounds;
    return Math.min(this.width / (right - left || 1), this.height / (bottom - top || 1));
  }

  /** Measures the container, and keeps the home view in step with it and with the bounds. */
  #settle() {
    this.width = this.container.clientWidth || this.width;
    this.height = this.container.clientHeight || this.height;
    if (!this.atHome) return;
    const [left, top, right, bottom] = this.bounds;
    this.scale = this.follow ? this.width / (right - left || 1) : this.#wholeScale();
    const half = this.height / 2 / this.scale;
    const y = { top: top + half, bottom: bottom - half }[this.follow] ?? (top + bottom) / 2;
    this.centre = [(left + right) / 2, y];
  }

  #changed() {
    this.#settle();
    this.#frame ??= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    this.#settle();
    const density = this.density ?? window.devicePixelRatio;
    const [width, height] = [Math.round(this.width * density), Math.round(this.height * density)];
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    context.reset();
    context.scale(density, density);
    context.lineJoin = "round";
    const screen = new DOMMatrix().translate(...this.toScreen(0, 0)).scale(this.scale);
    for (const picture of this.pictures) {
      if (this.scale >= (picture.minScale ?? 0)) this.#drawPicture(context, picture, screen);
    }
    drawPaths(context, this);
    drawMarks(context, this);
    this.onDraw(context, this);
    this.#placeScaleAndArrow();
    this.homeButton.classList.toggle("away", !this.atHome);
  }

  #drawPicture(context, picture, screen) {
    const [left, top, right, bottom] = picture.box;
    const matrix = picture.matrix ? screen.multiply(new DOMMatrix(picture.matrix)) : screen;
    const middle = matrix.transformPoint({ x: (left + right) / 2, y: (top + bottom) / 2 });
    const reachX = (Math.abs(matrix.a) * (right - left) + Math.abs(matrix.c) * (bottom - top) + this.width) / 2;
    const reachY = (Math.abs(matrix.b) * (right - left) + Math.abs(matrix.d) * (bottom - top) + this.height) / 2;
    if (Math.abs(middle.x - this.width / 2) > reachX || Math.abs(middle.y - this.height / 2) > reachY) return;
    const image = this.#loaded(picture);
    if (!image?.width) return;
    const magnified = (Math.hypot(matrix.a, matrix.b) * (right - left)) / image.width;
    this.#finestPixel = Math.min(this.#finestPixel, magnified / this.scale);
    context.save();
    context.transform(matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f);
    context.imageSmoothingEnabled = magnified < 3; // close up, a reader wants to see the pixels
    context.imageSmoothingQuality = magnified < 0.5 ? "medium" : "low";
    context.drawImage(image, left, top, right - left, bottom - top);
    context.restore();
  }

  #loaded(picture) {
    if (typeof picture.image !== "string") return picture.image;
    if (!this.#images.has(picture)) {
      this.#images.set(picture, element("img", { src: picture.image, onload: () => this.#changed() }));
    }
    const image = this.#images.get(picture);
    return image.complete && image.naturalWidth ? image : null;
  }

  #placeScaleAndArrow() {
    this.arrow.hidden = this.north == null;
    this.arrow.style.rotate = `${this.north ?? 0}deg`;
    this.scaleBar.hidden = !this.metresPerUnit;
    if (!this.metresPerUnit) return;
    const metresPerPixel = this.metresPerUnit / this.scale;
    const metres = Number(roundLength(Math.min(140, this.width / 3) * metresPerPixel).toPrecision(1));
    this.scaleBar.style.width = `${metres / metresPerPixel}px`;
    setText(this.scaleBar, metres >= 1000 ? `${metres / 1000} km` : `${metres} m`);
  }

  #fillLegend() {
    const used = new Set([...this.marks, ...this.paths].map(each => each.kind));
    const lines = new Set(this.paths.map(path => path.kind));
    const entries = Object.entries(this.kinds).filter(([name, kind]) => used.has(name) && kind.label);
    this.legend.replaceChildren(...entries.map(([name, { label, colour, dashed }]) => {
      const swatch = element("span", { className: lines.has(name) ? "line" : "ring" });
      Object.assign(swatch.style, { borderColor: colour, borderStyle: dashed ? "dashed" : "solid" });
      return element("li", {}, swatch, label);
    }));
  }
}

