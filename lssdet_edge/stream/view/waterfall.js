/* The pings as a Viewer, with the newest at the top, under a range scale and beside time marks.
 *
 *   const waterfall = new Waterfall(container, { kinds, onPick });
 *   await waterfall.grow(state.waterfall)    takes the stream's newest rows
 *   waterfall.markContacts(contacts)         outlines those that have a `mark.ring`
 *   waterfall.showRow(row)                   scrolls to the pings before that row
 *   waterfall.nextRow                        the first row that it lacks of the newest block
 *
 * x is pixels from the track, and y is the row times -rowHeight. Only the blocks of rows that are in sight are held.
 */

class Waterfall extends Viewer {
  static RULER = 38; // px, the height of the range scale
  static STEPS = 5; // of scrolling, a tenth of a second apart
  static NARROWEST = 0.4; // of the viewer's width, so that zooming out cannot ask for a whole day's pings
  static MARK_SPACING = 50; // px between time marks, at the least
  static MARK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600];
  static PORT = "#ff8f8f";
  static STARBOARD = "#7fe0a0";

  layout = null; // the stream's latest
  blocks = new Map(); // by number
  #contacts = [];
  #shownEnd = 0; // the row at the lower edge of the range scale
  #nextStep = null;

  constructor(container, { kinds, onPick }) {
    const label = "The sonar's pings, with the newest at the top and port on the left";
    super(container, { label, kinds, onPick, follow: "top", onDraw: context => this.#annotate(context) });
  }

  get nextRow() {
    if (!this.layout?.end) return 0;
    const newest = this.blocks.get(Math.floor((this.layout.end - 1) / this.layout.block));
    return newest ? newest.top + newest.times.length : 0;
  }

  async grow(layout) {
    const hasLostRows = layout.first !== this.layout?.first;
    if (layout.pings && this.layout) await this.#paint(layout.pings);
    this.layout = layout;
    if (hasLostRows) this.markContacts(this.#contacts);
    this.#scroll(layout.end - this.#shownEnd > layout.block ? 1 : Waterfall.STEPS);
    this.#holdBlocksInSight();
  }

  /** The rows of one answer come out from under the range scale in steps, so the picture moves as the pings do. */
  #scroll(steps) {
    clearTimeout(this.#nextStep);
    const { side, rowHeight, first, end } = this.layout;
    this.#shownEnd += (end - this.#shownEnd) / steps;
    const ruler = (Waterfall.RULER * 2 * side) / (this.container.clientWidth || 2 * side);
    const bounds = [-side, -this.#shownEnd * rowHeight - ruler, side, -first * rowHeight];
    if (String(bounds) !== String(this.bounds)) this.update({ bounds });
    if (this.#shownEnd < end) this.#nextStep = setTimeout(() => this.#scroll(Math.max(steps - 1, 1)), 100);
  }

  markContacts(contacts) {
    this.#contacts = contacts;
    if (!this.layout) return;
    const { first, rowHeight } = this.layout;
    const marked = contacts.filter(contact => contact.mark?.ring?.[0][1] >= first).reverse();
    const frame = { matrix: [1, 0, 0, -rowHeight] };
    this.update({ marks: marked.map(contact => markOf(contact, frame, contact.mark.ring)) });
  }

  showRow(row) {
    this.fit();
    this.pan(0, Waterfall.RULER - this.toScreen(0, -row * this.layout.rowHeight)[1]);
  }

  zoom(factor, x, y) {
    const least = (Waterfall.NARROWEST * this.width) / (this.bounds[2] - this.bounds[0]);
    super.zoom(Math.max(factor, least / this.scale), x, y);
    this.#keepSwathInSight();
  }

  pan(dx, dy) {
    super.pan(dx, dy);
    this.#keepSwathInSight();
  }

  reveal(id) {
    super.reveal(id);
    this.#keepSwathInSight();
  }

  /** It moves sideways only as far as it is wider than the viewer. */
  #keepSwathInSight() {
    const room = Math.max(this.bounds[2] - this.width / 2 / this.scale, 0);
    this.centre[0] = Math.min(Math.max(this.centre[0], -room), room);
  }

  /** The oldest row in sight, and the one after the newest. */
  #rowsInSight() {
    const { rowHeight, first, end } = this.layout;
    const rowAt = y => -this.toContent(0, y)[1] / rowHeight;
    return [Math.max(Math.floor(rowAt(this.height)), first), Math.min(Math.ceil(rowAt(0)), end)];
  }

  #holdBlocksInSight() {
    if (this.container.hidden) return;
    const { block: size } = this.layout;
    const [oldest, end] = this.#rowsInSight();
    const [first, last] = [Math.floor(oldest / size), Math.floor((end - 1) / size)];
    for (const number of this.blocks.keys()) {
      if (number < first - 2 || number > last + 2) this.blocks.delete(number);
    }
    for (let number = last; number >= first; number--) {
      if (!this.blocks.has(number)) this.blocks.set(number, this.#emptyBlock(number));
      this.#fill(this.blocks.get(number));
    }
  }

  #emptyBlock(number) {
    const { side, block: size, rowHeight } = this.layout;
    const top = number * size;
    const canvas = element("canvas", { width: 2 * side, height: size });
    const overlap = 0.5; // rows, or a seam would show between two blocks
    const picture = { image: canvas, box: [-side, top - overlap, side, top + size], matrix: [1, 0, 0, -rowHeight, 0, 0] };
    return { top, picture, times: [], reaches: [], askedUntil: top, isLoading: false };
  }

  /** Asks for the rows that the block lacks. One that ends a line has fewer than the others. */
  async #fill(block) {
    const until = Math.min(block.top + this.layout.block, this.layout.end);
    const next = block.top + block.times.length;
    if (block.isLoading || Math.max(next, block.askedUntil) >= until) return;
    block.isLoading = true;
    try {
      const pings = await ask(`pings/${next}`);
      if (pings) await this.#paint(pings);
      if (this.blocks.get(block.top / this.layout.block) === block) block.askedUntil = until;
    } catch (error) {
      console.warn(error); // watchStream tells the reader, and the block is asked for again
    }
    block.isLoading = false;
  }

  async #paint({ row, picture, times, reaches, source, startsLine }) {
    const image = element("img", { src: picture });
    await image.decode();
    const block = this.blocks.get(Math.floor(row / this.layout.block));
    const offset = row - block?.top;
    if (!block || offset > block.times.length) return;
    block.picture.image.getContext("2d").drawImage(image, 0, offset);
    block.times.splice(offset, times.length, ...times);
    block.reaches.splice(offset, reaches.length, ...reaches);
    Object.assign(block, { source, startsLine });
    this.update({ pictures: [...this.blocks.values()].map(each => each.picture) });
  }

  #annotate(context) {
    if (!this.layout?.end) return;
    this.#holdBlocksInSight();
    const pings = this.#pingsInSight();
    if (!pings.length) return;
    context.setLineDash([]);
    Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    const reach = (pings.findLast(ping => ping.y >= Waterfall.RULER) ?? pings[0]).reach;
    this.#drawTimeMarks(context, pings, reach);
    this.#drawLineStarts(context, pings);
    this.#drawRangeScale(context, reach);
  }

  /** Oldest first, each with its place on the screen. */
  #pingsInSight() {
    const { block: size, rowHeight } = this.layout;
    const [oldest, end] = this.#rowsInSight();
    const pings = [];
    for (let row = oldest; row < end; row++) {
      const block = this.blocks.get(Math.floor(row / size));
      const at = row % size;
      if (!block?.reaches[at]) continue;
      const startsLine = block.startsLine && at === 0 ? block.source : null;
      pings.push({ y: this.toScreen(0, -row * rowHeight)[1], time: block.times[at], reach: block.reaches[at], startsLine });
    }
    return pings;
  }

  /** A mark also gives the range where that is not the scale's. Its text is left out where it would hide a contact. */
  #drawTimeMarks(context, pings, scaleReach) {
    const intervals = pings.slice(1).map((ping, at) => ping.time - pings[at].time).sort((a, b) => a - b);
    const usual = intervals.slice(0, Math.ceil(0.95 * intervals.length)); // less the pauses
    const secondsAPixel = usual.reduce((a, b) => a + b, 0) / usual.length / (this.layout.rowHeight * this.scale);
    const step = Waterfall.MARK_SECONDS.find(seconds => seconds >= Waterfall.MARK_SPACING * secondsAPixel);
    const marks = placeMarks(this);
    pings.forEach(({ y, time, reach, startsLine }, at) => {
      const before = pings[at - 1]?.time;
      if (time == null || before == null || startsLine || y < Waterfall.RULER + 6) return;
      if (!(Math.floor(time / step) > Math.floor(before / step))) return;
      const clock = new Date(1000 * step * Math.floor(time / step)).toISOString().slice(11, 19);
      const isOtherRange = Math.abs(reach / scaleReach - 1) > 0.02;
      context.fillStyle = "#fff";
      context.fillRect(0, y, 10, 1);
      if (marks.some(mark => mark.x - mark.radius < 70 && Math.abs(mark.y - y) < mark.radius + 14)) return;
      this.#write(context, isOtherRange ? `${clock}, range ${reach.toFixed(0)} m` : clock, 13, y, "left");
    });
  }

  #drawLineStarts(context, pings) {
    for (const { y, time, startsLine } of pings.filter(ping => ping.startsLine)) {
      context.fillStyle = "#4fd8ff";
      context.fillRect(0, y, this.width, 1);
      const when = time == null ? "" : `, ${formatTime(new Date(1000 * time).toISOString())} UTC`;
      this.#write(context, `Start of ${startsLine}${when}`, this.width - 6, y - 9, "right", "#4fd8ff");
    }
  }

  #drawRangeScale(context, reach) {
    const { RULER, PORT, STARBOARD } = Waterfall;
    const track = this.toScreen(0, 0)[0];
    const pixelsAMetre = (this.layout.side * this.scale) / reach;
    const step = roundLength(110 / pixelsAMetre);
    context.fillStyle = "#0b0e12";
    context.fillRect(0, 0, this.width, RULER);
    const first = Math.ceil(Math.max(-reach, -track / pixelsAMetre) / step);
    const last = Math.floor(Math.min(reach, (this.width - track) / pixelsAMetre) / step);
    for (let tick = first; tick <= last; tick++) {
      const x = track + tick * step * pixelsAMetre;
      context.fillStyle = "#fff";
      context.fillRect(x - 0.5, RULER - 5, 1, 5);
      const metres = Number(Math.abs(tick * step).toPrecision(6));
      this.#write(context, metres, Math.min(Math.max(x, 9), this.width - 9), RULER - 12, "center");
    }
    if (track > 0) this.#write(context, "◀ Port", 6, 10, "left", PORT);
    if (track < this.width) this.#write(context, "Starboard ▶", this.width - 6, 10, "right", STARBOARD);
    this.#write(context, "range in metres, times in UTC", this.width / 2, 10, "center", "#9ba7b4");
  }

  #write(context, text, x, y, textAlign, colour = "#fff") {
    Object.assign(context, { textAlign, strokeStyle: "#000c", lineWidth: 3, fillStyle: colour });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}

