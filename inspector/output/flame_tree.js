// The data of a flame graph, as flame.c writes it, and the sums over it.
"use strict";

function readTree(element) {
  const [nameText, nodeText, totalText] = [...element.children].map((part) => part.textContent);
  const names = nameText.split("\n");
  const isDifference = Boolean(element.getAttribute("data-difference"));
  const unit = element.getAttribute("data-unit");
  const nodes = [];
  const open = [];
  for (const word of nodeText.split(" ")) {
    const [name, depth, width, value = width, before = 0, noise = 0] = word.split(",").map(Number);
    const last = nodes[nodes.length - 1];
    const node =
      depth === undefined
        ? { name, depth: last.depth + 1, width: last.width, value: last.value, before: last.before, noise: last.noise }
        : { name, depth, width, value, before, noise };
    node.id = nodes.length;
    node.parent = open[node.depth - 1];
    node.children = [];
    node.parent?.children.push(node);
    open[node.depth] = node;
    nodes.push(node);
  }
  // They are there only if frames are missing from the tree.
  const totals = totalText ? totalText.split(" ").map((pair) => pair.split(",").map(Number)) : null;
  const [root] = nodes;

  function amount(value) {
    if (unit !== "bytes") return value.toLocaleString("en-US") + (unit === "count" ? "" : ` ${unit}`);
    let step = 0;
    for (; Math.abs(value) >= 1023.95 && step < 6; step++) value /= 1024;
    return step ? `${value.toFixed(1)} ${"KMGTPE"[step - 1]}iB` : `${value} B`;
  }
  const change = (value) => (value > 0 ? "+" : "") + amount(value);
  const share = (value, whole) => `${((100 * value) / (whole || 1)).toFixed(1)}%`;

  function weigh({ value, before, noise }) {
    if (!isDifference) return `${amount(value)}, ${share(value, root.value)} of ${names[0]}`;
    const doubt = noise && value ? ", within sampling noise" : "";
    return `${change(value)}, from ${amount(before)} to ${amount(before + value)}${doubt}`;
  }

  function pathOf(node) {
    const path = [];
    for (; node; node = node.parent) path.push(node);
    return path;
  }

  // Text is tried as it stands before it is tried as a pattern, so operator[] finds itself.
  function matchingNames(text) {
    const keep = (test) => new Set([...names.keys()].filter((id) => id && test(names[id])));
    if (/^".+"$/.test(text)) return keep((name) => name === text.slice(1, -1));
    const lower = text.toLowerCase();
    const plain = keep((name) => text !== "" && name.toLowerCase().includes(lower));
    if (plain.size || text === "") return plain;
    try {
      const pattern = new RegExp(text, "i");
      return keep((name) => pattern.test(name));
    } catch (notAPattern) {
      return plain;
    }
  }

  // What passes through any of the names, counted once.
  function sumBelow(top, wanted) {
    const sum = { value: 0, before: 0 };
    const todo = [top];
    const isInside = pathOf(top).some((node) => wanted.has(node.name));
    for (let node; (node = todo.pop()); ) {
      if (isInside || wanted.has(node.name)) {
        sum.value += node.value;
        sum.before += node.before;
      } else {
        for (const child of node.children) todo.push(child);
      }
    }
    return sum;
  }

  function search(text) {
    const wanted = matchingNames(text);
    const size = (node) => Math.abs(node.value);
    const hits = nodes.filter((node) => wanted.has(node.name) && node.parent.name !== node.name);
    hits.sort((a, b) => size(b) - size(a) || b.width - a.width || a.id - b.id);
    let sum = sumBelow(root, wanted);
    for (const id of totals ? wanted : []) {
      const [value, before] = totals[id];
      if (wanted.size === 1 || (!isDifference && value > sum.value)) sum = { value, before };
    }
    return { wanted, hits, sum, isExact: !totals || wanted.size === 1 };
  }

  return { names, nodes, root, isDifference, amount, change, share, weigh, pathOf, sumBelow, search };
}
