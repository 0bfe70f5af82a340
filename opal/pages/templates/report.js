const data = JSON.parse(document.getElementById("data").textContent), PER_PAGE = 24;
const get = id => document.getElementById(id), percent = share => 100 * share + "%";
let page = 0;

function add(parent, tag, properties = {}, style = {}) {
  const child = parent.appendChild(Object.assign(document.createElement(tag), properties));
  Object.assign(child.style, style);
  return child;
}

function drawSlot(card, slot, photo, slots) {
  const [x0, y0, x1, y1] = card.boxes[slot], colour = data.colours[slot % data.colours.length], weak = card.weak[slot] ? " weak" : "";
  const width = x1 - x0, height = y1 - y0;
  const box = add(photo, "div", {className: "box" + weak},
    {left: percent(x0), top: percent(y0), width: percent(width), height: percent(height), borderColor: colour});
  add(box, "span", {textContent: slot}, {background: colour});
  const row = add(slots, "div", {className: "slot" + weak}), legend = add(row, "div");
  add(legend, "div", {textContent: card.titles[slot]});
  add(legend, "div", {textContent: card.contributions[slot].toFixed(3) + (weak && ", weak or absent")});
  add(row, "div", {className: "patch"}, {borderColor: colour, backgroundImage: `url(${card.image})`,
    backgroundSize: percent(1 / width) + " " + percent(1 / height),
    backgroundPosition: percent(x0 / (1 - width) || 0) + " " + percent(y0 / (1 - height) || 0)});
  for (const patch of card.alike[slot]) add(row, "img", {src: data.patches[patch], alt: "a patch of a training photo"});
}

function drawCard(card) {
  const article = add(get("cards"), "article", {className: card.unfamiliar ? "unfamiliar" : ""});
  const doubt = card.unfamiliar ? "None of these? Nearest: " : "";
  add(article, "h2", {textContent: `${doubt}${data.classes[card.label]} (${Math.round(100 * card.confidence)}%)`});
  add(article, "p", {textContent: `${card.name} · next: ${card.next}`});
  const body = add(article, "div", {className: "body"}), photo = add(body, "div", {className: "photo"});
  add(photo, "img", {src: card.image, alt: card.name});
  const slots = add(body, "div");
  card.boxes.forEach((_, slot) => drawSlot(card, slot, photo, slots));
}

function show(step) {
  const words = get("search").value.toLowerCase(), label = get("label").value;
  const cards = data.cards.filter(card => card.name.toLowerCase().includes(words)
    && (label === "" || card.label === +label) && (card.unfamiliar || !get("unfamiliar").checked));
  if (get("doubtful").checked) cards.sort((a, b) => a.confidence - b.confidence);
  const pages = Math.max(1, Math.ceil(cards.length / PER_PAGE));
  page = step ? page + step : 0;
  get("previous").disabled = page === 0;
  get("next").disabled = page === pages - 1;
  get("count").textContent = `${cards.length} photos, page ${page + 1} of ${pages}`;
  get("cards").replaceChildren();
  cards.slice(page * PER_PAGE, (page + 1) * PER_PAGE).forEach(drawCard);
  scrollTo(0, 0);
}

const labels = [...new Set(data.cards.map(card => card.label))].sort((a, b) => a - b);
for (const label of labels) add(get("label"), "option", {value: label, textContent: data.classes[label]});
for (const id of ["search", "label", "unfamiliar", "doubtful"]) get(id).oninput = () => show(0);
get("previous").onclick = () => show(-1);
get("next").onclick = () => show(1);
show(0);
