// The tree of holders, and the panel that walks from object to object. page_data.c writes the data.

const linesOf = (element) => element.textContent.split("\n").slice(0, -1);

function readExcerpt(element) {
  const [strings, lines] = [...element.children].map(linesOf);
  const indexOf = new Map(lines.map((line, index) => [`0x${line.slice(0, line.indexOf(" "))}`, index]));

  function linkOf(text) {
    const [object, root, grade, offset, isOwning] = text.split(",").map(Number);
    return { object: object < 0 ? null : objectAt(object), root: strings[root], grade: strings[grade], offset, isOwning };
  }

  function objectAt(index) {
    const [address, ...words] = lines[index].split(" ");
    const [size, held, retained, name, holder, verdict, referenceCount, referrerCount] = words.map(Number);
    const links = (text) => (text ? text.split(";").map(linkOf) : []);
    return {
      address: `0x${address}`,
      size,
      held,
      retained,
      name: strings[name],
      isOpen: holder !== undefined,
      holder: strings[holder],
      verdict: strings[verdict],
      referenceCount,
      referrerCount,
      references: () => links(words[8]),
      referrers: () => links(words[9]),
    };
  }

  return {
    find: (address) => (indexOf.has(address) ? objectAt(indexOf.get(address)) : null),
    hasRetained: Boolean(element.dataset.retained),
    input: element.dataset.input,
    all: Number(element.dataset.all),
  };
}

function objectPanel(excerpt) {
  const panel = add(document.body, "aside", { id: "object", hidden: true, tabIndex: -1 });
  panel.setAttribute("aria-label", "The chosen object");
  let opener;

  function go(address) {
    if (panel.hidden) opener = document.activeElement;
    save({ object: address });
    show();
    (address ? panel : opener)?.focus({ preventScroll: true });
  }

  function linkTo(parent, address) {
    const link = add(parent, "a", { className: "address", textContent: address, href: `#object=${address}` });
    onFollow(link, () => go(address));
  }

  function addCommand(sentence, address, more = "") {
    add(panel, "p", { textContent: sentence });
    const line = add(panel, "p", { className: "command" });
    const code = add(line, "code", { textContent: `heapinspect holders --address ${address}${more} ${excerpt.input}` });
    add(line, "button", { textContent: "Copy", onclick: () => copyTextOf(code) });
  }

  function addLinks(className, title, links, count) {
    const rest = count > links.length ? `, of which ${links.length} are here` : "";
    add(panel, "h3", { textContent: `${title} (${counted(count)}${rest})` });
    if (!links.length) return;
    const table = add(panel, "table", { className });
    const head = add(table, "tr");
    const figures = excerpt.hasRetained ? { holds: "held", retains: "retained" } : { holds: "held" };
    for (const textContent in figures) add(head, "th", { className: "r", textContent });
    for (const textContent of ["address", "what it is"]) add(head, "th", { textContent });
    for (const { object, root, grade, offset, isOwning } of links) {
      const row = add(table, "tr");
      for (const figure of Object.values(figures))
        add(row, "td", { className: "r", textContent: object ? bytesText(object[figure]) : "" });
      const address = add(row, "td", { textContent: object ? "" : "a root" });
      if (object) linkTo(address, object.address);
      const name = add(row, "td", { className: "n", textContent: object ? object.name : root });
      const role = isOwning && (className === "referrers" ? "the owner" : "owned by this one");
      const notes = [offset >= 0 && `at +0x${offset.toString(16)}`, role, grade !== "its start" && `points at ${grade}`];
      add(name, "small", { textContent: notes.filter(Boolean).join("; ") });
    }
  }

  function show() {
    const address = saved().get("object");
    const wasHidden = panel.hidden;
    panel.hidden = !/^0x[0-9a-f]+$/.test(address);
    document.body.classList.toggle("has-object", !panel.hidden);
    // The page is laid out anew beside the panel, which would move the user's place out of view.
    if (wasHidden !== panel.hidden) opener?.scrollIntoView({ block: "nearest" });
    if (panel.hidden) return;
    panel.replaceChildren();
    panel.scrollTop = 0;
    const buttons = add(panel, "p", { className: "buttons" });
    add(buttons, "button", { className: "back", textContent: "Back", onclick: () => history.back() });
    add(buttons, "button", { className: "close", textContent: "Close", onclick: () => go("") });
    const object = excerpt.find(address);
    add(panel, "h2", { textContent: object ? `${object.name} at ${address}` : address });
    if (object) {
      const release = excerpt.hasRetained ? ` Freeing it would release ${bytesText(object.retained)}.` : "";
      add(panel, "p", { className: "sizes", textContent: `It takes ${bytesText(object.size)}, and holds ${bytesText(object.held)}.${release}` });
    }
    if (!object?.isOpen) {
      const why = `This page has the pointers of only some of the ${counted(excerpt.all)} objects.`;
      addCommand(`${why} With the core, this command shows what lies here:`, address);
      return;
    }
    if (object.verdict) add(panel, "p", { className: "warning", textContent: object.verdict });
    add(panel, "h3", { textContent: "Path, from the root" });
    add(panel, "p", { className: "path", textContent: object.holder });
    const referrers = object.referrers().sort((a, b) => b.isOwning - a.isOwning);
    addLinks("referrers", "Referrers", referrers, object.referrerCount);
    addLinks("references", "References, the largest first", object.references(), object.referenceCount);
    addCommand("With the core, this command shows more:", address, " --top 0");
  }

  addEventListener("popstate", show);
  panel.addEventListener("keydown", ({ key }) => key === "Escape" && go(""));
  show();
  return { go, linkTo };
}

function readHolders(element) {
  const open = [{ children: [] }];
  for (const line of linesOf(element)) {
    const [depth, bytes, retained, objects, example, ...name] = line.split(" ");
    const node = { depth: +depth, bytes: +bytes, retained: +retained, objects: +objects, example, name: name.join(" "), children: [] };
    open[node.depth].children.push(node);
    open[node.depth + 1] = node;
  }
  return open[0].children;
}

// Rows are made only when their parent is opened, and a few at a time.
function holderTree(host, panel, input) {
  const AT_A_TIME = 12;
  const tops = readHolders(host.firstElementChild);
  add(host, "h3", { textContent: "The tree of holders" });
  const table = add(add(host, "div", { className: "wide" }), "table");
  const head = add(table, "tr");
  for (const textContent of ["holder", "holds", "retains", "objects", "example"])
    add(head, "th", { textContent, className: ["holder", "example"].includes(textContent) ? "" : "r" });

  function rowBefore(next, depth) {
    const row = table.insertBefore(add(table, "tr"), next);
    row.dataset.depth = depth;
    add(row, "td", { className: "n", style: `padding-left:${8 + 14 * depth}px` });
    return row;
  }

  function addNode(node, next) {
    const row = (node.row = rowBefore(next, node.depth));
    const name = add(row.firstChild, node.children.length ? "button" : "span", { textContent: node.name });
    for (const text of [bytesText(node.bytes), bytesText(node.retained), node.objects ? counted(node.objects) : ""])
      add(row, "td", { className: "r", textContent: text });
    const example = add(row, "td");
    if (node.example !== "0") panel?.linkTo(example, `0x${node.example}`);
    if (!node.children.length) return;
    name.setAttribute("aria-expanded", false);
    name.onclick = () => toggle(node);
  }

  function addNodes(nodes, next) {
    for (const node of nodes.slice(0, AT_A_TIME)) addNode(node, next);
    const rest = nodes.slice(AT_A_TIME);
    if (!rest.length) return;
    const row = rowBefore(next, rest[0].depth);
    add(row, "td", { className: "r", textContent: bytesText(rest.reduce((sum, node) => sum + node.bytes, 0)) });
    add(row.firstChild, "button", { className: "rest", textContent: `${counted(rest.length)} more` }).onclick = () => {
      addNodes(rest, row);
      row.remove();
      rest[0].row.querySelector("button, a")?.focus();
    };
  }

  function toggle(node, opens) {
    const button = node.row.querySelector("[aria-expanded]");
    opens ??= button.getAttribute("aria-expanded") === "false";
    button?.setAttribute("aria-expanded", opens);
    while (node.row.nextSibling?.dataset.depth > node.depth) node.row.nextSibling.remove();
    if (opens) addNodes(node.children, node.row.nextSibling);
  }

  addNodes(tops, null);
  const leftOut = Number(host.dataset.leftOut);
  if (leftOut) {
    const textContent = `${counted(leftOut)} smaller rows are left out. With the core, this opens one holder: `;
    add(add(host, "p", { textContent }), "code", { textContent: `heapinspect holders --focus NAME --top 0 ${input}` });
  }
  // A part of the bar of holders opens that holder.
  for (const link of document.querySelectorAll("a[data-part=holders][data-name]")) {
    const node = tops.find(({ name, row }) => row && name === link.dataset.name);
    if (!node) continue;
    const own = link.cloneNode(true);
    link.replaceWith(own);
    onFollow(own, () => {
      toggle(node, true);
      goToPart("holders", node.row);
    });
  }
}

{
  const data = document.getElementById("excerpt");
  const excerpt = data && readExcerpt(data);
  const panel = excerpt && objectPanel(excerpt);
  for (const cell of panel ? document.querySelectorAll("td[data-address]") : []) {
    const address = cell.textContent;
    cell.replaceChildren();
    panel.linkTo(cell, address);
  }
  for (const link of document.querySelectorAll("a[data-object]")) {
    if (panel) onFollow(link, () => panel.go(link.dataset.object));
    else link.removeAttribute("href");
  }
  for (const host of document.querySelectorAll(".tree")) holderTree(host, panel, excerpt?.input ?? "CORE");
}
