// Text from questions and models reaches the page only through textContent.
const byId = (id) => document.getElementById(id);
const listings = JSON.parse(byId("listings").textContent);
const dialog = document.querySelector("dialog");
const arms = dialog.querySelector("select");
const SIGNS = { r: "✓", w: "✗", t: "…", f: "!" };
const PAGE = 50;
let shown = PAGE;
let opened;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function listQuestions() {
  const sought = byId("filter").value.toLowerCase();
  const matching = listings.filter(([title]) => title.toLowerCase().includes(sought));
  const body = byId("questions").tBodies[0];
  body.replaceChildren();
  for (const [title, marks, packed] of matching.slice(0, shown)) {
    const row = add(body, "tr");
    add(row, "td", title).onclick = () => openQuestion(packed, arms.selectedIndex);
    [...marks].forEach((mark, arm) => {
      add(add(row, "td"), "button", SIGNS[mark], mark).onclick = () => openQuestion(packed, arm);
    });
  }
  byId("count").textContent = `${Math.min(shown, matching.length)} of ${matching.length}`;
  byId("more").hidden = shown >= matching.length;
}

async function openQuestion(packed, arm) {
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  opened = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  byId("asked").textContent = opened.question;
  byId("key").textContent = opened.key === null ? "" : `Key: ${opened.key}`;
  arms.selectedIndex = arm;
  drawTree();
  dialog.showModal();
}

function drawTree() {
  const [summary, lines] = opened.trees[arms.selectedIndex] ?? ["The search failed.", []];
  byId("summary").textContent = summary;
  byId("steps").replaceChildren();
  for (const [text, depth, flags, entropy, score, action, outcome] of lines) {
    const row = add(byId("steps"), "tr");
    add(row, "td", entropy, flags & 4 ? "doubtful" : "");
    add(row, "td", score);
    add(row, "td", action);
    const kind = `step ${flags & 1 ? "opens" : ""} ${flags & 2 ? "chosen" : ""}`;
    const step = add(add(row, "td"), "div", `${opened.texts[text]} `, kind);
    step.style.marginLeft = `${1.5 * depth}rem`;
    add(step, "span", outcome, "outcome");
  }
}

arms.onchange = drawTree;
byId("filter").oninput = listQuestions;
byId("more").onclick = () => {
  shown *= 4;
  listQuestions();
};
listQuestions();
