
// A table is one stop for the Tab key, and the arrows move within it.
function linkCells(table) {
  const cells = [...table.querySelectorAll("[data-viewer]")].filter((cell) => viewers.get(cell.dataset.viewer)?.holds({ ...cell.dataset }));
  if (!cells.length) return;
  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  const open = (cell) => viewers.get(cell.dataset.viewer).open(cell);
  table.setAttribute("role", "grid");
  table.closest(".exhibit").querySelector(".opens").hidden = false;
  for (const cell of cells) {
    cell.classList.add("linked");
    cell.tabIndex = cell === cells[0] ? 0 : -1;
    cell.addEventListener("focus", () => cells.forEach((each) => (each.tabIndex = each === cell ? 0 : -1)));
    cell.addEventListener("click", () => cell.contains(getSelection().anchorNode) && String(getSelection()) || open(cell));
    cell.addEventListener("keydown", (event) => {
      const step = steps[event.key];
      if (event.altKey || !(step || event.key === "Enter" || event.key === " ")) return;
      event.preventDefault();
      if (!step) return open(cell);
      let row = cell.parentElement.rowIndex, column = cell.cellIndex, next;
      do next = table.rows[(row += step[0])]?.cells[(column += step[1])];
      while (next && !cells.includes(next));
      next?.focus();
    });
  }
}

// Unlike navigator.clipboard, this also works on a page that is served without TLS.
function copy(text) {
  const fill = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
  document.addEventListener("copy", fill);
  const done = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return done;
}

function offerFormats(tools) {
  const name = tools.dataset.table, [format, copier, saver, status] = tools.children;
  const text = () => data.tables[name][format.value];
  copier.addEventListener("click", () => (status.textContent = copy(text()) ? "Copied." : "The browser refused. Use Save."));
  saver.addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([text()], { type: "text/plain" }));
    Object.assign(make("a"), { href, download: `${name}.${format.value}` }).click();
  });
  format.addEventListener("change", () => (status.textContent = ""));
  tools.hidden = false;
}

function showOverflow(box) {
  const more = box.scrollWidth - box.clientWidth, hint = box.previousElementSibling;
  const hidden = [more > 1 && "columns →", box.scrollHeight > box.clientHeight + 1 && "rows ↓"].filter(Boolean);
  hint.textContent = `Scroll the table for more ${hidden.join(" and ")}`;
  hint.style.display = hidden.length ? "block" : "none";
  box.classList.toggle("more", more - box.scrollLeft > 1);
  box.tabIndex = hidden.length ? 0 : -1;
}

const boxes = [...document.querySelectorAll(".scroll")];
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => showOverflow(target)));
for (const box of boxes) {
  linkCells(box.firstElementChild);
  resized.observe(box);
  box.addEventListener("scroll", () => showOverflow(box));
}
document.querySelectorAll(".tools").forEach(offerFormats);

// Paper has no folds and no scroll bars.
const PAPER = 660;
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of unfolded) fold.open = true;
  for (const { firstElementChild: table } of boxes) {
    table.style.width = `${PAPER}px`;
    table.style.setProperty("--shrink", Math.min(1, PAPER / table.offsetWidth));
    table.style.width = "";
  }
});
addEventListener("afterprint", () => unfolded.forEach((fold) => (fold.open = false)));
