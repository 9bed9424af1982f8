/* One contact's picture and facts.
 *
 *   const detail = new DetailPanel(container, { hint });   `hint` is what it says while it shows nothing
 *   detail.show({
 *     title,
 *     picture,   a URL, a canvas or another element, or null
 *     facts,     [[name, text], ...]. One whose text is null or "" is left out.
 *   });
 *   detail.clear()
 *   detail.actions   an element under the title, for the page's own buttons
 *
 * `show` may be called again and again, as for a range that keeps changing: it touches only what differs, so text that
 * the reader has selected stays selected.
 */

class DetailPanel {
  #picture = null;

  constructor(container, { hint = "" } = {}) {
    this.hint = element("p", { className: "hint" }, hint);
    this.title = element("h2", { "aria-live": "polite" });
    this.actions = element("div", { className: "actions" });
    this.figure = element("figure");
    this.facts = element("dl");
    this.content = element("div", { className: "content" }, this.title, this.actions, this.figure, this.facts);
    container.classList.add("detail");
    container.append(this.hint, this.content);
    this.clear();
  }

  show({ title, picture = null, facts = [] }) {
    this.hint.hidden = true;
    this.content.hidden = false;
    setText(this.title, title);
    this.figure.hidden = !picture;
    if (picture && picture !== this.#picture) {
      const isAddress = typeof picture === "string";
      this.figure.replaceChildren(isAddress ? element("img", { src: picture, alt: `Picture of ${title}` }) : picture);
      this.#picture = picture;
    }
    fillFacts(this.facts, facts);
  }

  clear() {
    this.hint.hidden = false;
    this.content.hidden = true;
  }
}

/** Makes a <dl> hold the [name, text] pairs that have a text, and returns it. */
function fillFacts(list, facts) {
  const texts = facts.filter(([, text]) => text != null && text !== "").flat();
  while (list.children.length > texts.length) list.lastChild.remove();
  while (list.children.length < texts.length) list.append(element("dt"), element("dd"));
  texts.forEach((text, at) => setText(list.children[at], text));
  return list;
}

