const PIECE = 1 << 20;  // Jupyter drops a message of over 10 MiB

function render({model, el}) {
  const input = el.appendChild(Object.assign(document.createElement("input"), {type: "file", hidden: true}));
  const button = el.appendChild(Object.assign(document.createElement("button"),
    {className: "jupyter-button widget-button", textContent: "Your photo", onclick: () => input.click()}));
  input.onchange = async () => {
    const [file] = input.files;
    if (!file) return;
    input.value = "";  // so that the same file can be chosen again
    button.disabled = true;
    try {
      const size = file.size > model.get("limit") ? 0 : file.size;
      for (let start = 0; start === 0 || start < size; start += PIECE) {
        const piece = await file.slice(start, Math.min(size, start + PIECE)).arrayBuffer();
        model.send({name: file.name, size: file.size, start, last: start + PIECE >= size}, undefined, [piece]);
      }
    } finally {
      button.disabled = false;
    }
  };
}
export default {render};
