/* A list of contacts that is filtered, sorted and worked by keys. Only the rows in sight exist, so thousands open fast.
 *
 *   const list = new ContactList(container, {
 *     label,      what it lists, for a screen reader
 *     columns,    [{ key, title, text, value?, width?, numeric?, descending? }]
 *                   text(item) is what a cell shows, and what the search box looks in.
 *                   value(item) is what it sorts by, if not the text. Missing values always come last.
 *                   width is the least, in characters. descending makes the first click put the highest first.
 *     sort,       { key, descending }: the order to start in. Without it, the items keep theirs.
 *     filters,    [{ label, options: [{ label, test?(item) }] }]: a menu each, which starts at its first option
 *     rowClass,   (item) => a CSS class for its row
 *     onSelect,   (item) => ...: the reader chose a row, by a click or with the arrow, Page, Home and End keys
 *     onShown,    (items) => ...: the reader changed a filter or the order
 *   });
 *
 * The container needs a height of its own. An item is any object with a unique `id`.
 *
 *   list.setItems(items)            replaces them all. A reader who has scrolled keeps the same rows in sight.
 *   list.refresh()                  filters, sorts and draws again, after items were changed in place
 *   list.select(id)                 highlights that row and scrolls to it, or none for null. It does not call onSelect.
 *   list.step(rows)                 chooses a row further down or up, as the arrow keys do
 *   list.setFilter(label, index)    sets a menu to one of its options, as the reader would
 *   list.shown                      the items that pass the filters, in order
 */

class ContactList {
  static ROW_HEIGHT = 32; // px, as in page.css
  static SPARE_ROWS = 8; // drawn beyond each edge
  static #made = 0;
  static #collator = new Intl.Collator(undefined, { numeric: true });

  items = [];
  shown = [];
  selected = null;
  #rows = new Map(); // by item id
  #prefix = `list${ContactList.#made++}`;

  constructor(container, { label, columns, sort = null, filters = [], rowClass = () => "", onSelect, onShown }) {
    Object.assign(this, { columns, sort, filters, rowClass, onSelect, onShown });
    const oninput = () => this.#rearrange();
    this.search = element("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput });
    this.menus = filters.map(filter => {
      const options = filter.options.map(option => element("option", {}, option.label));
      return element("select", { "aria-label": filter.label, oninput }, ...options);
    });
    this.count = element("span", { className: "count", role: "status" });
    this.headings = columns.map(column => {
      const button = element("button", { onclick: () => this.#sortBy(column) }, column.title);
      return element("div", { role: "columnheader", className: column.numeric ? "numeric" : "" }, button);
    });
    this.body = element("div", { role: "rowgroup", className: "rows" });
    this.grid = element(
      "div",
      { role: "grid", tabIndex: 0, "aria-label": label, onscroll: () => this.#draw(), onkeydown: e => this.#key(e) },
      element("div", { role: "row", className: "headings" }, ...this.headings),
      this.body,
    );
    const widths = columns.map(column => (column.width ?? 8) + 2);
    this.grid.style.setProperty("--columns", widths.map(width => `minmax(${width}ch, ${width}fr)`).join(" "));
    this.grid.style.setProperty("--least-width", `${widths.reduce((a, b) => a + b)}ch`);
    container.classList.add("contact-list");
    container.append(element("div", { className: "filters" }, this.search, ...this.menus, this.count), this.grid);
    new ResizeObserver(() => this.#draw()).observe(this.grid);
  }

  setItems(items) {
    this.items = items;
    this.refresh();
  }

  refresh() {
    const scrolled = this.grid.scrollTop;
    const topIndex = Math.floor(scrolled / ContactList.ROW_HEIGHT);
    const topId = this.shown[topIndex]?.id;
    this.#arrange();
    const newIndex = this.#indexOf(topId);
    if (scrolled && newIndex >= 0) this.grid.scrollTop = scrolled + (newIndex - topIndex) * ContactList.ROW_HEIGHT;
    this.#draw();
  }

  select(id) {
    this.selected = id;
    const index = this.#indexOf(id);
    if (index >= 0) {
      const top = index * ContactList.ROW_HEIGHT;
      const least = top + 2 * ContactList.ROW_HEIGHT - this.grid.clientHeight; // the headings take a row
      this.grid.scrollTop = Math.min(Math.max(this.grid.scrollTop, least), top);
    }
    this.#draw();
  }

  step(rows) {
    const index = Math.min(Math.max(this.#indexOf(this.selected) + rows, 0), this.shown.length - 1);
    if (index >= 0) this.#choose(this.shown[index]);
  }

  setFilter(label, index) {
    this.menus[this.filters.findIndex(filter => filter.label === label)].selectedIndex = index;
    this.#rearrange();
  }

  #indexOf(id) {
    return this.shown.findIndex(item => item.id === id);
  }

  #choose(item) {
    this.select(item.id);
    this.onSelect?.(item);
  }

  #key(event) {
    const page = Math.max(Math.floor(this.grid.clientHeight / ContactList.ROW_HEIGHT) - 2, 1);
    const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (!rows) return;
    event.preventDefault();
    this.step(rows);
  }

  #sortBy({ key, descending = false }) {
    this.sort = { key, descending: this.sort?.key === key ? !this.sort.descending : descending };
    this.#rearrange();
  }

  #rearrange() {
    this.#arrange();
    this.grid.scrollTop = 0;
    this.#draw();
    this.onShown?.(this.shown);
  }

  #arrange() {
    const tests = this.filters.map((filter, at) => filter.options[this.menus[at].selectedIndex].test).filter(Boolean);
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) {
      tests.push(item => {
        const text = this.columns.map(column => column.text(item)).join(" ").toLowerCase();
        return words.every(word => text.includes(word));
      });
    }
    this.shown = this.#sorted(this.items.filter(item => tests.every(test => test(item))));
    this.body.style.height = `${this.shown.length * ContactList.ROW_HEIGHT}px`;
    this.grid.ariaRowCount = this.shown.length + 1;
    setText(this.count, `${this.shown.length} of ${this.items.length}`);
    this.columns.forEach((column, at) => {
      const order = this.sort?.descending ? "descending" : "ascending";
      this.headings[at].ariaSort = column.key === this.sort?.key ? order : null;
    });
  }

  #sorted(items) {
    if (!this.sort) return items;
    const column = this.columns.find(each => each.key === this.sort.key);
    const keyed = items.map(item => ({ item, value: (column.value ?? column.text)(item) ?? "" }));
    const sign = this.sort.descending ? -1 : 1;
    keyed.sort(({ value: a }, { value: b }) => {
      if (a === "" || b === "") return (a === "") - (b === "");
      return sign * (typeof a === "string" ? ContactList.#collator.compare(a, b) : a - b);
    });
    return keyed.map(each => each.item);
  }

  /** Rows that stay in sight stay in the document, so that text selected in them stays selected. */
  #draw() {
    const { ROW_HEIGHT, SPARE_ROWS } = ContactList;
    const first = Math.max(Math.floor(this.grid.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const wanted = this.shown.slice(first, first + Math.ceil(this.grid.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const rows = new Map(wanted.map(item => [item.id, this.#rows.get(item.id) ?? this.#newRow()]));
    for (const [id, row] of this.#rows) if (!rows.has(id)) row.remove();
    this.#rows = rows;
    this.grid.removeAttribute("aria-activedescendant");
    wanted.forEach((item, at) => {
      const row = rows.get(item.id);
      this.#fillRow(row, item, first + at);
      if (this.body.children[at] !== row) this.body.insertBefore(row, this.body.children[at] ?? null);
    });
  }

  #newRow() {
    const cell = column => element("div", { role: "gridcell", className: column.numeric ? "numeric" : "" });
    return element("div", { role: "row" }, ...this.columns.map(cell));
  }

  #fillRow(row, item, index) {
    const isSelected = item.id === this.selected;
    Object.assign(row, { id: `${this.#prefix}-${index}`, className: this.rowClass(item), ariaRowIndex: index + 2 });
    row.ariaSelected = isSelected;
    row.onclick = () => this.#choose(item);
    row.style.top = `${index * ContactList.ROW_HEIGHT}px`;
    this.columns.forEach((column, at) => {
      const cell = row.children[at];
      setText(cell, column.text(item) ?? "");
      cell.title = cell.textContent;
      cell.dataset.key = column.key;
    });
    if (isSelected) this.grid.setAttribute("aria-activedescendant", row.id);
  }
}

