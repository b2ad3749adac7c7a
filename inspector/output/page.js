// What all parts of a page share: the view in the URL, the links to sections, and the tables.
// A target's text is only ever set as text, never as markup.
"use strict";

function add(parent, tag, properties = {}) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  return parent.appendChild(Object.assign(element, properties));
}

const counted = (count) => count.toLocaleString("en-US");

function bytesText(value) {
  let step = 0;
  for (; Math.abs(value) >= 1023.95 && step < 6; step++) value /= 1024;
  return step ? `${value.toFixed(1)} ${"KMGTPE"[step - 1]}iB` : `${value} B`;
}

// The view is kept in the URL, so Back, a reload and a link all lead to it.
const saved = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

function save(values, replaces) {
  const all = saved();
  for (const [key, value] of Object.entries(values)) value ? all.set(key, value) : all.delete(key);
  if (`${all}` !== `${saved()}`) history[replaces ? "replaceState" : "pushState"](null, "", `#${all}`);
}

// An SVG file has no execCommand, and a page on plain HTTP no navigator.clipboard.
function copyTextOf(element) {
  getSelection().selectAllChildren(element);
  if (document.contentType === "text/html") document.execCommand("copy");
  else navigator.clipboard?.writeText(element.textContent);
}

// Following a link as it stands would drop the rest of the view from the URL.
function onFollow(link, action) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}

// The browser remembers where the page was scrolled to when the URL changed, and Back returns there.
function goToPart(id, element = document.getElementById(id)) {
  history.pushState(null, "", location.href);
  save({ part: id }, true);
  if (!element.hasAttribute("tabindex")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

function sortableTable(table) {
  const [head, ...rows] = table.rows;
  const body = head.parentElement;
  const inView = Number(table.dataset.inView) || Infinity;
  const tools = document.createElement("p");
  tools.className = "rows";
  table.parentElement.before(tools);
  const more = add(tools, "button", { className: "more" });
  table.parentElement.after(more);
  const filter = add(tools, "input", { type: "search", className: "filter", placeholder: "Filter the rows" });
  const count = add(tools, "span", { className: "count" });
  filter.setAttribute("aria-label", "Filter the rows");
  tools.hidden = rows.length < 5;
  count.setAttribute("aria-live", "polite");
  // A row that is indented under another needs its whole name once it has left its place.
  const indented = [...table.querySelectorAll("[data-whole]")].map((cell) => [cell, cell.textContent]);
  const textOf = (cell) => cell.dataset.whole ?? cell.textContent;
  const texts = new Map(rows.map((row) => [row, [...row.cells].map(textOf).join(" ").toLowerCase()]));
  let [column, direction, showsAll] = [-1, 0, false];

  function compare(a, b) {
    const [x, y] = [a.cells[column], b.cells[column]];
    if (!x.classList.contains("r")) return textOf(x).localeCompare(textOf(y));
    return Number(x.dataset.value ?? 0) - Number(y.dataset.value ?? 0);
  }

  function show() {
    const wanted = filter.value.trim().toLowerCase();
    const order = direction ? [...rows].sort((a, b) => direction * compare(a, b)) : rows;
    let matches = 0;
    for (const row of order) row.hidden = !texts.get(row).includes(wanted) || (++matches > inView && !showsAll);
    body.append(...order);
    for (const [cell, text] of indented) cell.textContent = direction || wanted ? cell.dataset.whole : text;
    more.hidden = matches <= inView;
    more.textContent = showsAll ? `Show the first ${inView}` : `Show ${counted(matches - inView)} more`;
    count.textContent = wanted ? `${counted(matches)} of ${counted(rows.length)} rows match.` : "";
    for (const cell of head.cells) cell.removeAttribute("aria-sort");
    if (direction) head.cells[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  }

  // Figures start with the largest, and names with A. A third click brings the first order back.
  for (const cell of head.cells) {
    const first = cell.classList.contains("r") ? -1 : 1;
    const textContent = cell.textContent;
    if (!textContent) continue;
    cell.replaceChildren();
    add(cell, "button", { textContent, title: "Sort by this column" }).onclick = () => {
      direction = column !== cell.cellIndex || !direction ? first : direction === first ? -first : 0;
      column = cell.cellIndex;
      show();
    };
  }
  more.onclick = () => {
    showsAll = !showsAll;
    show();
  };
  filter.oninput = show;
  show();
}

for (const table of document.querySelectorAll("table[data-in-view]")) sortableTable(table);
for (const link of document.querySelectorAll("a[data-part]")) {
  if (document.getElementById(link.dataset.part)) onFollow(link, () => goToPart(link.dataset.part));
  else link.removeAttribute("href");
}
addEventListener("load", () => {
  const isFresh = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (isFresh) document.getElementById(saved().get("part"))?.scrollIntoView();
});
