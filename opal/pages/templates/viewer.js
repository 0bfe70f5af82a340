{% include "cards.js" %}
function offerRejection(article, card, send) {
  for (const part of article.querySelectorAll(".photo [data-slot]")) {
    const slot = +part.dataset.slot;
    part.classList.add("clickable");
    part.classList.toggle("rejected", part.classList.contains("box") && card.rejected[slot]);
    Object.assign(part, {title: `Click to reject box ${slot}, or to take that back`, onclick: () => send(slot)});
  }
}

function render({model, el}) {
  el.classList.add("opal");
  function draw() {
    const deck = model.get("deck"), longest = Math.max(1e-9, ...deck.cards.flatMap(card => card.contributions.map(Math.abs)));
    el.replaceChildren();
    const cards = add(el, "div", {className: "cards"});
    deck.cards.forEach((card, number) => {
      const article = drawCard(cards, card, deck, longest);
      if (card.rejected) offerRejection(article, card, slot => model.send({card: number, slot}));
    });
    if (deck.heat) {
      const article = add(cards, "article");
      add(article, "h2", {textContent: deck.heat.title});
      add(add(article, "div", {className: "photo"}), "img", {src: deck.heat.image, alt: "heat map"});
    }
    if (deck.guide) {  // markup from our own template, which has escaped every name
      for (const patch of add(el, "div", {className: "guide", innerHTML: deck.guide}).querySelectorAll("[data-photo]"))
        patch.onclick = () => model.send({photo: +patch.dataset.photo});
    }
    add(el, "p", {className: "aside", textContent: deck.remark}, {color: "var(--jp-ui-font-color1, var(--colab-primary-text-color))"});
  }
  model.on("change:deck", draw);
  draw();
}
export default {render};
