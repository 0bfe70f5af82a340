const get = id => document.getElementById(id);
const plain = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("_", " ");
