// Users' text enters the page only as text nodes, in element().
const LEVELS_SHOWN = 200;
const find = (selector) => document.querySelector(selector);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function unpackedLines(selector) {
  const bytes = Uint8Array.from(atob(find(selector).textContent), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n").slice(0, -1);
}

// Calls show(index), which returns a title, at each move. Returns a function that moves.
function stepper(name, show) {
  const [back, slider, next, title] = find(`#${name}-stepper`).children;
  function move(index) {
    slider.value = index;
    back.disabled = slider.value === slider.min;
    next.disabled = slider.value === slider.max;
    title.textContent = show(slider.valueAsNumber);
  }
  back.onclick = () => move(slider.valueAsNumber - 1);
  next.onclick = () => move(slider.valueAsNumber + 1);
  slider.oninput = () => move(slider.valueAsNumber);
  move(0);
  return move;
}

function drawDiagram(boxes) {
  const holders = new Map([[-1, element("div", "")]]);
  const leaves = [];
  boxes.forEach(([parent, condition, text, rows], index) => {
    const box = element("span", "box", text);
    const branch = element("div", "branch", parent < 0 ? "" : element("span", "edge", condition), box);
    if (rows === undefined) {
      holders.set(index, branch.appendChild(element("div", "branches")));
    } else {
      box.classList.add("leaf", text.startsWith("-") ? "negative" : "positive");
      box.append(element("small", "", rows));
      leaves.push(box);
    }
    holders.get(parent).append(branch);
  });
  find("#diagram").replaceChildren(holders.get(-1));
  return leaves;
}

// A tree too wide for its card hangs its branches below each box, not beside it.
function fitDiagram() {
  const diagram = find("#diagram");
  diagram.classList.remove("stacked");
  diagram.classList.toggle("stacked", diagram.scrollWidth > diagram.clientWidth);
}

function drawCode(code) {
  const lines = code.trimEnd().split("\n").map((line) => {
    const [, statement, remark] = line.match(/^( *| *return .*?  )(#.*)$/) ?? [, line, ""];
    return element("div", "", statement, element("span", "remark", remark));
  });
  find("#code").replaceChildren(...lines);
  return lines.filter((line) => /^ *return /.test(line.textContent));
}

function drawTree({ about, boxes, code }) {
  find("#about").textContent = about;
  const returns = drawCode(code);
  const leaves = drawDiagram(boxes);
  const paired = leaves.length === returns.length ? leaves : []; // a lookup has just one return
  paired.forEach((leaf, index) => {
    const pair = [leaf, returns[index]];
    const light = (on) => () => pair.forEach((part) => part.classList.toggle("lit", on));
    for (const part of pair) {
      Object.assign(part, { onpointerenter: light(true), onpointerleave: light(false) });
    }
  });
  fitDiagram();
}

function startLevels(tables) {
  const [select, search] = find("#levels .finder").children;
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  select.append(...tables.map(({ name }) => element("option", "", name)));
  select.oninput = search.oninput = () => {
    const { head, rows } = tables[select.selectedIndex];
    const wanted = search.value.trim().toLowerCase();
    const found = rows.filter(([level]) => level.toLowerCase().includes(wanted));
    const shown = found.slice(0, LEVELS_SHOWN).map((cells) => line("td", cells));
    find("#levels table").replaceChildren(line("th", head), ...shown);
    find("#levels output").textContent = `Showing ${shown.length} of ${found.length} that match.`;
  };
  search.oninput();
}

const trees = await unpackedLines("#tree-data");
const moveToTree = stepper("tree", (index) => {
  const tree = JSON.parse(trees[index]);
  drawTree(tree);
  return tree.file;
});

addEventListener("resize", fitDiagram);

const steps = [...document.querySelectorAll(".step")];
if (steps.length) {
  stepper("epoch", (index) => {
    steps.forEach((step, at) => (step.hidden = at !== index));
    steps[index].querySelector(".sums")?.scrollTo(1e6, 0); // a phone shows the sums first
    moveToTree(Number(steps[index].dataset.tree));
    return steps[index].dataset.title;
  });
}
if (find("#levels")) {
  startLevels((await unpackedLines("#level-data")).map((line) => JSON.parse(line)));
}
document.body.dataset.ready = "yes";
