// Hover, zoom and search for the flame graph. Names are only ever set as text, never as markup.
(function () {
  "use strict";
  const graph = document.getElementById("flame");
  const [margin, span, letter] = ["margin", "span", "letter"].map((key) => +graph.dataset[key]);
  const status = document.getElementById("details");
  const matched = document.getElementById("matched");
  const search = document.getElementById("search");
  const reset = document.getElementById("reset");

  // In document order, each frame comes after its parent.
  const frames = new Map();
  for (const group of graph.querySelectorAll("g.frame")) {
    const [title, box, label] = group.children;
    const tip = title.textContent;
    frames.set(group, {
      group, box, label, tip,
      name: tip.slice(0, tip.lastIndexOf(" (")),
      start: +group.dataset.start,
      width: +group.dataset.width,
      depth: +group.dataset.depth,
    });
  }
  const [root] = frames.values();

  function place(frame, x, width) {
    const room = Math.floor((width - 6) / letter);
    const name = frame.name;
    frame.box.setAttribute("x", x);
    frame.box.setAttribute("width", width);
    frame.label.setAttribute("x", x + 3);
    frame.label.textContent = room < 3 ? "" : name.length <= room ? name : name.slice(0, room - 2) + "..";
  }

  function zoom(target) {
    const scale = span / (target.width || 1);
    for (const frame of frames.values()) {
      const start = Math.max(frame.start, target.start);
      const end = Math.min(frame.start + frame.width, target.start + target.width);
      const width = (end - start) * scale;
      frame.group.classList.toggle("hidden", width < 0.3);
      frame.group.classList.toggle("above", frame.depth < target.depth);
      if (width >= 0.3) place(frame, margin + (start - target.start) * scale, width);
    }
    reset.classList.toggle("hidden", target === root);
  }

  function highlight() {
    const text = search.value;
    let test = (name) => name.includes(text);
    try {
      const pattern = new RegExp(text, "i");
      test = (name) => pattern.test(name) || name.includes(text);
    } catch (notAPattern) {
      // Plain text is searched for as it is.
    }
    let covered = 0;
    let reach = 0;
    for (const frame of frames.values()) {
      const hit = text !== "" && frame !== root && test(frame.name);
      frame.group.classList.toggle("match", hit);
      if (hit && frame.start >= reach) {
        covered += frame.width;
        reach = frame.start + frame.width;
      }
    }
    const share = ((100 * covered) / (root.width || 1)).toFixed(1);
    matched.textContent = text === "" ? "" : `Matched: ${graph.dataset.pruned ? "at least " : ""}${share}%`;
  }

  const frameOf = (event) => frames.get(event.target.closest("g.frame"));
  graph.addEventListener("mouseover", (event) => {
    status.textContent = frameOf(event) ? frameOf(event).tip : "";
  });
  graph.addEventListener("click", (event) => {
    if (event.target === reset) zoom(root);
    else if (frameOf(event)) zoom(frameOf(event));
  });
  search.addEventListener("input", highlight);
  window.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      search.value = "";
      highlight();
      zoom(root);
    } else if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
})();
