// Draws the flame graphs of a page.
const ROW = 18;
const MOST_DRAWN = 20000;

function colourOf(tree, node) {
  if (!tree.isDifference) {
    let shade = 0;
    for (const letter of tree.names[node.name].slice(0, 64)) shade = (shade * 31 + letter.codePointAt(0)) >>> 0;
    return `hsl(${95 + (shade % 55)} 45% ${68 + ((shade >>> 8) % 12)}%)`;
  }
  if (node.noise || !node.value) return "#e4e4e4";
  const strength = Math.sqrt(Math.min(Math.abs(node.value) / node.width, 1));
  return `hsl(${node.value > 0 ? 0 : 215} 100% ${93 - 20 * strength}%)`;
}

function flameGraph(data, host) {
  const tree = readTree(data);
  const [zoomKey, searchKey, cursorKey] = ["zoom", "search", "at"].map((what) => `${data.getAttribute("data-key")}.${what}`);
  const tools = add(host, "div", { className: "tools" });
  const buttons = add(tools, "div", { className: "buttons" });
  const search = add(buttons, "input", { type: "search", placeholder: 'Search: text, regex or "whole name"' });
  const button = (className, textContent, onclick) => add(buttons, "button", { className, textContent, onclick });
  const previous = button("previous", "Previous hit", () => stepToHit(-1));
  const next = button("next", "Next hit", () => stepToHit(1));
  const reset = button("reset", "Reset zoom", () => go(tree.root));
  button("copy", "Copy stack", copyByButton);
  const matched = add(tools, "p", { className: "matched" });
  const details = add(tools, "p", { className: "details" });
  const view = add(host, "div", { className: "window", tabIndex: 0 });
  const frames = add(view, "div", { className: "frames" });
  const keys = "Click or Enter zooms, the arrows move, n goes to the next hit, / searches, Esc resets.";
  add(host, "p", { className: "legend", textContent: `${data.getAttribute("data-legend")} ${keys}` });
  const drawer = add(host, "details");
  add(drawer, "summary", { textContent: "The chosen stack, as text" });
  const stack = add(drawer, "pre", { className: "stack" });
  search.setAttribute("aria-label", "Search the frames");
  view.setAttribute("role", "application");
  view.setAttribute("aria-label", `Flame graph. ${keys}`);
  details.setAttribute("aria-live", "polite");

  const nodeOf = new WeakMap();
  let boxes = new Map();
  let zoomed = tree.root;
  let cursor = tree.root;
  let found = tree.search("");
  let searched = "";
  let isTyping = false;

  const describe = (node) => `${tree.weigh(node)}: ${tree.names[node.name]}`;
  const stackText = (node) => [tree.weigh(node), ...tree.linesOf(node).map((line) => `  ${line}`)].join("\n");

  function drawFrame(node, left, width) {
    const box = add(frames, "div");
    const sign = tree.isDifference && node.value ? `${node.noise ? "~" : ""}${tree.change(node.value)} ` : "";
    if (width >= 20) box.textContent = sign + tree.names[node.name];
    box.className = found.wanted.has(node.name) ? "match" : node.depth < zoomed.depth ? "above" : "";
    box.style.cssText = `left:${left}px;top:${node.depth * ROW}px;width:${width}px;background:${colourOf(tree, node)}`;
    nodeOf.set(box, node);
    boxes.set(node, box);
  }

  function draw() {
    const span = view.clientWidth;
    const scale = span / (zoomed.width || 1);
    frames.replaceChildren();
    boxes = new Map();
    for (const node of tree.pathOf(zoomed).reverse()) drawFrame(node, 0, span);
    let deepest = zoomed.depth;
    for (const todo = [[zoomed, 0]]; todo.length && boxes.size < MOST_DRAWN; ) {
      let [parent, left] = todo.shift();
      for (const node of parent.children) {
        const width = node.width * scale;
        if (width >= 1) {
          drawFrame(node, left, width);
          todo.push([node, left]);
          deepest = node.depth;
        }
        left += width;
      }
    }
    frames.style.height = `${(deepest + 1) * ROW}px`;
  }

  function tellMatches() {
    const { hits, sum, isExact, wanted } = found;
    const place = hits.includes(zoomed) ? `hit ${hits.indexOf(zoomed) + 1} of ` : "";
    const count = `${place}${hits.length} frame${hits.length === 1 ? "" : "s"}`;
    const inView = tree.sumBelow(zoomed, wanted).value;
    const here = tree.isDifference ? tree.change(inView) : `${tree.amount(inView)} of ${tree.amount(zoomed.value)}`;
    const bound = isExact ? "" : tree.isDifference ? "in the frames that are kept, " : "at least ";
    const rest = zoomed === tree.root ? "" : `; in this view, ${here}`;
    const outcome = wanted.size ? `Matched: ${bound}${tree.weigh(sum)} (${count})${rest}` : "No frame matches.";
    matched.textContent = searched.trim() === "" ? "" : outcome;
    previous.disabled = next.disabled = !hits.length;
  }

  function point(node) {
    boxes.get(cursor)?.classList.remove("cursor");
    cursor = node;
    boxes.get(cursor)?.classList.add("cursor");
    details.textContent = describe(cursor);
    stack.textContent = stackText(cursor);
    const top = cursor.depth * ROW;
    if (top < view.scrollTop || top + ROW > view.scrollTop + view.clientHeight)
      view.scrollTop = top - view.clientHeight / 2;
  }

  function show() {
    const text = saved().get(searchKey) ?? "";
    if (text !== searched) found = tree.search(text);
    search.value = searched = text;
    zoomed = tree.nodes[Number(saved().get(zoomKey))] ?? tree.root;
    reset.disabled = zoomed === tree.root;
    draw();
    tellMatches();
    point(tree.nodes[Number(saved().get(cursorKey) ?? NaN)] ?? zoomed);
  }

  function choose(node) {
    save({ [cursorKey]: node !== zoomed && `${node.id}` }, true);
    point(node);
  }

  function go(node, text = searched, replaces = false, chosen = node) {
    save({ [zoomKey]: node.id, [searchKey]: text, [cursorKey]: chosen !== node && `${chosen.id}` }, replaces);
    isTyping = false;
    show();
  }

  function stepToHit(step) {
    const { hits } = found;
    const at = hits.indexOf(zoomed);
    if (hits.length) go(hits.at(at < 0 ? Math.min(step, 0) : (at + step) % hits.length));
  }

  function moveTo(node) {
    if (node && boxes.has(node)) choose(node);
    else if (node) go(node);
  }

  function copyByButton() {
    drawer.open = true;
    copyTextOf(stack);
  }

  const beside = (step) => cursor.parent?.children[cursor.parent.children.indexOf(cursor) + step];
  const actions = {
    ArrowUp: () => moveTo(cursor.parent),
    ArrowDown: () => moveTo(cursor.children.reduce((a, b) => (b.width > a.width ? b : a), cursor.children[0])),
    ArrowLeft: () => moveTo(beside(-1)),
    ArrowRight: () => moveTo(beside(1)),
    Enter: () => go(cursor),
    Backspace: () => go(zoomed.parent ?? zoomed),
    n: () => stepToHit(1),
    N: () => stepToHit(-1),
  };
  host.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") go(tree.root, "");
    else if (event.target === search && event.key === "Enter") stepToHit(event.shiftKey ? -1 : 1);
    else if (event.target === view && Object.hasOwn(actions, event.key)) actions[event.key]();
    else return;
    event.preventDefault();
  });
  search.addEventListener("input", () => {
    go(zoomed, search.value, isTyping);
    isTyping = true;
  });
  // Frames that scroll under a resting pointer fire mouseover, and must not displace the keyboard's.
  view.addEventListener("mousemove", ({ target }) => (details.textContent = describe(nodeOf.get(target) ?? cursor)));
  view.addEventListener("mouseleave", () => (details.textContent = describe(cursor)));
  let pressed;
  view.addEventListener("mousedown", (event) => (pressed = event));
  // A drag selects, and chooses the stack of its deeper end.
  view.addEventListener("click", (event) => {
    const from = pressed ?? event;
    const ends = [from.target, document.elementFromPoint(event.clientX, event.clientY)].map((end) => nodeOf.get(end));
    const isDrag = Math.hypot(event.clientX - from.clientX, event.clientY - from.clientY) > 4;
    const [deeper] = [zoomed, ...ends.filter(Boolean)].sort((a, b) => b.depth - a.depth);
    pressed = undefined;
    if (isDrag) choose(deeper);
    else if (nodeOf.has(event.target)) go(nodeOf.get(event.target));
  });

  // The boxes between the ends of a selection are no stack, so the chosen one is copied instead.
  document.addEventListener("copy", (event) => {
    const { anchorNode, focusNode, isCollapsed } = getSelection();
    if (isCollapsed ? document.activeElement !== view : !view.contains(anchorNode) && !view.contains(focusNode)) return;
    event.clipboardData.setData("text/plain", stackText(cursor));
    event.preventDefault();
  });

  // A narrow frame is zoomed into, since it could not be seen otherwise.
  function reveal(name, node) {
    go(node && node.width * 20 < tree.root.width ? node : tree.root, `"${name}"`, false, node ?? tree.root);
    host.scrollIntoView({ block: "nearest" });
    view.focus({ preventScroll: true });
  }

  // A row of holders names a path, which ends in the frame.
  function showFramesOf(label) {
    const fits = tree.names.slice(1).filter((name) => label === name || label.endsWith(` > ${name}`));
    const name = fits.sort((a, b) => b.length - a.length)[0] ?? label;
    const { hits } = tree.search(`"${name}"`);
    const pathText = (node) => tree.pathOf(node).slice(0, -1).map((frame) => tree.names[frame.name]).reverse().join(" > ");
    reveal(name, (name !== label && hits.find((hit) => pathText(hit) === label)) || hits[0]);
  }

  function follow({ dataset }) {
    if (dataset.frames !== undefined) return showFramesOf(dataset.frames);
    const names = dataset.stack.split("\n");
    reveal(names[0], names.length > 1 ? tree.findStack(names) : tree.search(`"${names[0]}"`).hits[0]);
  }
  for (const row of host.closest("section")?.querySelectorAll("tr[data-frames], tr[data-stack]") ?? []) {
    row.addEventListener("click", () => getSelection().isCollapsed && follow(row));
    row.addEventListener("keydown", ({ key, target }) => key === "Enter" && target === row && follow(row));
  }
  for (const link of document.querySelectorAll(".answer a[data-stack]")) onFollow(link, () => follow(link));

  addEventListener("popstate", () => {
    isTyping = false;
    show();
  });
  // The graph's width also changes when the panel of an object opens.
  let drawnWidth = view.clientWidth;
  new ResizeObserver(() => {
    if (drawnWidth === view.clientWidth) return;
    drawnWidth = view.clientWidth;
    requestAnimationFrame(show);
  }).observe(view);
  show();
  if ((zoomed !== tree.root || searched) && !saved().has("part")) host.scrollIntoView({ block: "nearest" });
  return { host, search };
}

// An SVG file has its header and a still picture; a page takes their place.
function replacePicture(svg) {
  const still = document.getElementById("still");
  const frame = svg.appendChild(document.createElementNS(svg.namespaceURI, "foreignObject"));
  for (const element of [svg, frame]) for (const side of ["width", "height"]) element.setAttribute(side, "100%");
  svg.removeAttribute("viewBox");
  const page = add(frame, "div", { className: "page", style: "height:100%;overflow:auto" });
  for (const line of still.querySelectorAll("text[class]:not(.legend)")) {
    const kind = line.getAttribute("class");
    add(page, kind === "title" ? "h1" : "div", { className: kind, textContent: line.textContent });
  }
  still.remove();
  return add(page, "div", { className: "flame" });
}

const isPicture = document.documentElement.localName === "svg";
const graphs = [...document.querySelectorAll(".flame")].map((data) =>
  flameGraph(data, isPicture ? replacePicture(document.documentElement) : data),
);

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.localName === "input" || !graphs.length) return;
  event.preventDefault();
  (graphs.find(({ host }) => host.getBoundingClientRect().bottom > 0) ?? graphs.at(-1)).search.focus();
});
