const deck = JSON.parse(get("data").textContent), PER_PAGE = 24, MOST_PRINTED = 500;
let page = 0;

function enlarge(card) {
  get("large").replaceChildren();
  drawCard(get("large"), card, deck);
  get("enlarged").showModal();
}

function draw(perPage) {
  const words = plain(get("search").value), label = get("label").value;
  const cards = deck.cards.filter(card => plain(card.name).includes(words)
    && (label === "" || String(card.label) === label) && (card.label === null || !get("unfamiliar").checked)
    && (card.refer || !get("referred")?.checked));
  if (get("doubtful").checked) cards.sort((a, b) => a.confidence - b.confidence);
  const pages = Math.max(1, Math.ceil(cards.length / perPage)), shown = Math.min(Math.floor(page * PER_PAGE / perPage), pages - 1);
  get("previous").disabled = shown === 0;
  get("next").disabled = shown === pages - 1;
  get("count").textContent = `${cards.length} photos, page ${shown + 1} of ${pages}`;
  const last = Math.min(cards.length, (shown + 1) * perPage);
  get("shown").textContent = `Photos ${Math.min(last, shown * perPage + 1)} to ${last} of ${cards.length}`;
  Object.assign(get("more"), {hidden: last === cards.length, textContent: `Show the next ${Math.min(perPage, cards.length - last)}`});
  get("cards").replaceChildren();
  for (const card of cards.slice(shown * perPage, (shown + 1) * perPage)) {
    const article = Object.assign(drawCard(get("cards"), card, deck), {tabIndex: 0, onclick: () => enlarge(card)});
    article.onkeydown = event => {
      if (event.key !== " " && event.key !== "Enter") return;
      event.preventDefault();  // or Space would scroll, and Enter would press Close
      enlarge(card);
    };
    article.classList.add("clickable");
  }
}

function turnTo(number) {
  page = number;
  draw(PER_PAGE);
  scrollTo(0, 0);
}

const labels = [...new Set(deck.cards.map(card => card.label))].sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
for (const label of labels) add(get("label"), "option", {value: String(label), textContent: deck.classes[label] ?? "None of these"});
for (const id of ["search", "label", "unfamiliar", "doubtful", "referred"]) get(id)?.addEventListener("input", () => turnTo(0));
get("previous").onclick = () => turnTo(page - 1);
get("next").onclick = get("more").onclick = () => turnTo(page + 1);
onpageshow = () => setTimeout(() => draw(PER_PAGE));  // after Back, the browser refills the controls last
onbeforeprint = () => draw(MOST_PRINTED);
onafterprint = () => draw(PER_PAGE);
draw(PER_PAGE);
