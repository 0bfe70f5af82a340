{% include "cards.js" %}
function render({model, el}) {
  el.classList.add("opal");
  function draw() {
    const deck = model.get("deck"), longest = Math.max(1e-9, ...deck.cards.flatMap(card => card.contributions.map(Math.abs)));
    el.replaceChildren();
    const cards = add(el, "div", {className: "cards"});
    deck.cards.forEach((card, number) => {
      for (const part of drawCard(cards, card, deck, longest).querySelectorAll("[data-slot]")) {
        const slot = +part.dataset.slot;
        part.classList.add("clickable");
        part.classList.toggle("rejected", part.classList.contains("box") && card.rejected[slot]);
        Object.assign(part, {title: `Click to reject box ${slot}, or to take that back`, onclick: () => model.send({card: number, slot})});
      }
    });
    if (deck.heat) {
      const article = add(cards, "article");
      add(article, "h2", {textContent: deck.heat.title});
      add(add(article, "div", {className: "photo"}), "img", {src: deck.heat.image, alt: "heat map"});
    }
    add(el, "p", {className: "aside", textContent: deck.remark}, {color: "inherit"});
    el.style.color = "var(--jp-ui-font-color1)";
  }
  model.on("change:deck", draw);
  draw();
}
export default {render};
