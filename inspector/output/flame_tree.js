// The data of a flame graph, as flame.c writes it, and the sums over it.

function readTree(element) {
  const [nameText, nodeText, totalText, placeText] = [...element.children].map((part) => part.textContent);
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
    return unit === "bytes" ? bytesText(value) : counted(value) + (unit === "count" ? "" : ` ${unit}`);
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

  const places = new Map();
  for (const [, call, place] of placeText.matchAll(/^(\d+ \d+) (.*)$/gm)) places.set(call, [...(places.get(call) ?? []), place]);

  // A function may call another from several lines, and the graph has merged those calls.
  function linesOf(node) {
    const MOST_PLACES = 3;
    return pathOf(node).slice(0, -1).map((frame, at, path) => {
      const hasOwn = frame.width > frame.children.reduce((sum, child) => sum + child.width, 0);
      const callees = at ? [path[at - 1].name] : [...frame.children.map(({ name }) => name), ...(hasOwn ? [0] : [])];
      const all = [...new Set(callees.flatMap((callee) => places.get(`${frame.name} ${callee}`) ?? []))];
      const more = all.length > MOST_PLACES ? ` or ${all.length - MOST_PLACES} more` : "";
      return names[frame.name] + (all.length ? ` at ${all.slice(0, MOST_PLACES).join(" or ")}${more}` : "");
    });
  }

  // A row leaves out wrappers and repeated frames, and may end early. So the frame that fits is the
  // one whose stack has the names in order with the fewest others between them, and then the widest.
  function findStack(wanted) {
    let best;
    let fewest = Infinity;
    for (const node of nodes) {
      if (!node.parent || names[node.name] !== wanted[0]) continue;
      let [found, skipped, frame] = [0, 0, node];
      for (; frame.parent && found < wanted.length; frame = frame.parent) names[frame.name] === wanted[found] ? found++ : skipped++;
      if (frame.parent) skipped += 0.5;
      if (found === wanted.length && (skipped < fewest || (skipped === fewest && node.width > best.width))) [best, fewest] = [node, skipped];
    }
    return best;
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
    const wanted = matchingNames(text.trim());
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

  return { names, nodes, root, isDifference, amount, change, share, weigh, pathOf, linesOf, findStack, sumBelow, search };
}
