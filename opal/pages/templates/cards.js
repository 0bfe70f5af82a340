const percent = share => 100 * share + "%";
const signed = value => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);

function add(parent, tag, properties = {}, style = {}) {
  const child = parent.appendChild(Object.assign(document.createElement(tag), properties));
  Object.assign(child.style, style);
  return child;
}

function drawPhoto(parent, card, deck) {
  const photo = add(parent, "div", {className: "photo"}), colour = slot => deck.colours[slot % deck.colours.length];
  add(photo, "img", {src: card.image, alt: card.name});
  const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
  const largestFirst = [...card.boxes.keys()].sort((a, b) => area(card.boxes[b]) - area(card.boxes[a]));
  for (const slot of largestFirst) {
    const [x0, y0, x1, y1] = card.boxes[slot];
    add(photo, "div", {className: "box" + (card.weak[slot] ? " weak" : "")},
      {left: percent(x0), top: percent(y0), width: percent(x1 - x0), height: percent(y1 - y0), borderColor: colour(slot)}
    ).dataset.slot = slot;
  }
  card.tags.forEach(([x, y], slot) => {
    add(photo, "span", {className: "tag", textContent: slot}, {left: percent(x), top: percent(y), background: colour(slot)}).dataset.slot = slot;
  });
}

function drawSlot(parent, card, deck, slot, longest) {
  const [x0, y0, x1, y1] = card.boxes[slot], colour = deck.colours[slot % deck.colours.length], value = card.contributions[slot];
  const row = add(parent, "div", {className: "slot" + (card.weak[slot] ? " weak" : "")});
  const legend = add(row, "div", {className: "legend", textContent: card.titles[slot]});
  add(legend, "div", {className: "bar"},
    {width: percent(Math.abs(value) / longest), borderColor: colour, background: value < 0 ? "none" : colour});
  add(legend, "div", {textContent: signed(value) + (card.weak[slot] ? ", weak" : "")});
  const patch = add(row, "div", {className: "patch"}, {borderColor: colour});
  add(patch, "img", {src: card.image, alt: "this photo's box"}, {width: percent(1 / (x1 - x0)), height: percent(1 / (y1 - y0)),
    left: percent(-x0 / (x1 - x0)), top: percent(-y0 / (y1 - y0))});
  for (const number of card.alike[slot]) add(row, "img", {src: deck.patches[number], alt: "a patch of a training photo"});
}

function drawCard(parent, card, deck, longest = Math.max(1e-9, ...card.contributions.map(Math.abs))) {
  const article = add(parent, "article", {className: card.label === null ? "unfamiliar" : ""});
  add(article, "h2", {textContent: card.heading});
  add(article, "p", {className: "aside", textContent: [card.name, card.next && `second choice: ${card.next}`,
    card.painted && "an ignored region was painted out"].filter(Boolean).join(" · ")});
  const body = add(article, "div", {className: "body"});
  drawPhoto(body, card, deck);
  const slots = add(body, "div", {className: "slots"}), heads = add(slots, "div", {className: "slot heads"});
  add(heads, "div", {className: "legend", textContent: "contribution"});
  add(heads, "div", {className: "here", textContent: "here"});
  if (deck.patches.length) add(heads, "div", {textContent: "from training photos"});
  card.boxes.forEach((_, slot) => drawSlot(slots, card, deck, slot, longest));
  if (card.remainder) add(slots, "p", {className: "aside", textContent: `${signed(card.remainder)} that these boxes do not account for`});
  return article;
}
