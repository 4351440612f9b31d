// The page of `localcrf annotate`. A span is [first word, the word after its last, type, probability].
// The user's text only ever enters the page as text nodes.
"use strict";

const SURE = 0.7;
const byId = (id) => document.getElementById(id);
let status = { types: [] };
let passage = null;
let spans = [];
let edits = []; // What `spans` was before each change to this passage.
let selection = null; // [anchor, cursor], in words.
let type = 0;
let drag = null;
let queue = Promise.resolve();
let waiting = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function coloured(made, kind) {
  made.style.setProperty("--hue", (205 + 137 * status.types.findIndex(([name]) => name === kind)) % 360);
  return made;
}

const say = (text) => (byId("message").textContent = text);
const overlap = (a, b) => a[0] < b[1] && b[0] < a[1];
const selected = () => selection && [Math.min(...selection), Math.max(...selection) + 1];
const chosenSpan = () => selection && spans.find((span) => span[0] <= selected()[0] && selected()[1] <= span[1]);
const textOf = ([start, end]) => passage.words.slice(start, end).flat().slice(1).join("");
const alternatives = () =>
  (passage?.alternatives ?? [])
    .filter((one) => !spans.some((span) => String(span.slice(0, 3)) === String(one.slice(0, 3))))
    .sort((a, b) => b[3] - a[3])
    .slice(0, 6);

async function post(route, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(route, { ...request, body: JSON.stringify({ revision: status.revision, ...body }) }).catch(() => {
    throw new Error("The command is not running, so this was not saved. Start it again, and go on here.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.status === 409) show(await post("/show", {}));
  if (!response.ok) throw new Error(answer.error ?? "The request failed, and nothing was saved.");
  return answer;
}

// Requests go one after another, and the passage takes no input while one is under way.
function ask(route, body, then, failed = say) {
  document.body.ariaBusy = String(Boolean(++waiting));
  queue = queue
    .then(() => post(route, body))
    .then(then)
    .catch((error) => failed(error.message))
    .finally(() => (document.body.ariaBusy = String(Boolean(--waiting))));
}

function show(answer) {
  ({ passage, ...status } = answer);
  spans = passage?.spans ?? [];
  edits = [];
  selection = drag = null;
  say("");
  const state = passage && passage.state !== "new" ? ` (${passage.state} before)` : "";
  byId("document").textContent = passage ? passage.document + state : "";
  byId("before").textContent = passage?.before ?? "";
  byId("after").textContent = passage?.after ?? "";
  draw();
  byId("passage").focus({ preventScroll: true });
  byId("passage").scrollIntoView({ block: "nearest" });
}

function drawProgress({ accepted, score, advice }) {
  const percent = (share) => Math.round(100 * share);
  const done = `${accepted} accepted`;
  byId("score").textContent = score ? `${done} · F1 ${percent(score.f1)} (${score.interval.map(percent).join(" to ")})` : done;
  byId("basis").textContent = score
    ? `Scored on ${score.checks} random passages, which that model has not seen. ${advice}`
    : "Every fifth passage is drawn at random. The model gets a score after five of those.";
}

function drawTypes() {
  const buttons = status.types.map(([name, count], at) => {
    const key = at < 10 ? [element("kbd", {}, String((at + 1) % 10))] : [];
    const properties = { className: "type", ariaPressed: String(at === type), onclick: () => chooseType(at) };
    return coloured(element("button", properties, ...key, element("bdi", {}, name), element("small", {}, count ? `(${count})` : "")), name);
  });
  const tool = (id, label, key) => element("button", { id, onclick: actions[id] }, label, element("kbd", {}, key));
  byId("types").replaceChildren(...buttons, tool("add", "Add", "N"), tool("rename", "Rename", "M"));
}

function drawPassage() {
  const parts = [];
  let mark = null;
  for (const [at, [gap, word]] of (passage?.words ?? []).entries()) {
    const span = spans.find((one) => one[0] <= at && at < one[1]);
    mark ? mark.append(gap) : parts.push(gap);
    if (span?.[0] === at) {
      const className = `${span[3] < SURE ? "unsure" : ""} ${span === chosenSpan() ? "chosen" : ""}`;
      parts.push((mark = coloured(element("mark", { className }), span[2])));
    }
    const made = element("span", { className: selection && overlap(selected(), [at, at + 1]) ? "selected" : "" }, word);
    made.dataset.word = at;
    mark ? mark.append(made) : parts.push(made);
    if (span?.[1] === at + 1) {
      const remove = element("button", { tabIndex: -1, ariaLabel: `Remove ${textOf(span)}`, onclick: () => change([], span) }, "×");
      const label = element("small", {}, span[2] + (span[3] < SURE ? ` ${Math.round(100 * span[3])}%` : ""), remove);
      label.dataset.word = at;
      mark.append(label);
      mark = null;
    }
  }
  byId("passage").replaceChildren(...(passage ? parts : ["Every passage is done."]));
}

function draw() {
  drawProgress(status);
  drawTypes();
  drawPassage();
  const buttons = alternatives().map((one) => {
    const label = [element("bdi", {}, textOf(one)), " ", element("b", {}, element("bdi", {}, one[2])), ` ${Math.round(100 * one[3])}%`];
    return coloured(element("button", { onclick: () => take(one) }, ...label), one[2]);
  });
  byId("alternatives").replaceChildren(...(buttons.length ? [element("span", { className: "note" }, "Or:")] : []), ...buttons);
  for (const id of ["accept", "skip"]) byId(id).disabled = !passage;
  byId("back").disabled = !status.last || (passage && !passage.previous);
  byId("repeat").disabled = !chosenSpan();
}

// Add spans in the place of those that they overlap, and remove one more if it is given.
function change(added, removed) {
  edits.push(spans);
  spans = [...spans.filter((span) => span !== removed && !added.some((one) => overlap(one, span))), ...added];
  draw();
  byId("passage").focus({ preventScroll: true });
}

function take([start, end, kind]) {
  selection = [start, end - 1];
  change([[start, end, kind, 1]]);
}

// One word of a span stands for all of it.
function chooseType(at) {
  if (at >= status.types.length) return;
  type = at;
  const range = selection && selection[0] === selection[1] ? (chosenSpan() ?? selected()) : selected();
  range ? take([range[0], range[1], status.types[at][0]]) : draw();
  byId("passage").focus({ preventScroll: true });
}

function move(step, extend) {
  const last = passage.words.length - 1;
  const from = selection?.[1] ?? (step > 0 ? -1 : last + 1);
  const cursor = Math.min(Math.max(from + step, 0), last);
  selection = [extend && selection ? selection[0] : cursor, cursor];
  draw();
}

function decide(labels) {
  if (passage) ask("/decide", { key: passage.key, spans: labels }, show);
}

function openNaming(old) {
  byId("naming-title").textContent = old ? `Rename ${old}` : "Add a type";
  byId("naming-note").textContent = old ? "Its saved labels are renamed too." : "A description may follow a colon, as in “ship: the name of a vessel”.";
  byId("name").value = old;
  byId("naming").querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    const at = old ? type : status.types.length;
    const named = (answer) => {
      status = answer;
      const renamed = (list) => list.map(([start, end, kind, share]) => [start, end, kind === old ? status.types[at][0] : kind, share]);
      [spans, edits, type] = [renamed(spans), edits.map(renamed), at];
      if (passage) passage.alternatives = renamed(passage.alternatives);
      byId("naming").close();
      draw();
    };
    ask("/name_type", { old, name: byId("name").value }, named, (text) => (byId("naming-note").textContent = text));
  };
  byId("naming").showModal();
  byId("name").select();
}

function showHits({ hits, searched, whole }) {
  const more = whole ? "" : " Press Find again to read more of the documents.";
  byId("searched").textContent = `${hits.length} shown, of ${searched.toLocaleString("en")} passages.${more}`;
  const buttons = hits.map(({ key, text, document, done }) => {
    const onclick = () => (byId("searching").close(), ask("/show", { key }, show));
    return element("button", { onclick }, element("span", { className: "note" }, document + (done ? " (done)" : "")), element("bdi", {}, text));
  });
  byId("hits").replaceChildren(...buttons);
}

const actions = {
  accept: () => decide(spans.map((span) => span.slice(0, 3))),
  skip: () => (passage?.state === "accepted" ? ask("/show", {}, show) : decide(null)),
  back: () => byId("back").disabled || ask("/show", { key: passage ? passage.previous : status.last }, show),
  undo: () => (edits.length ? ((spans = edits.pop()), draw()) : ask("/undo", {}, show)),
  remove: () => chosenSpan() && change([], chosenSpan()),
  alternative: () => alternatives()[0] && take(alternatives().find((one) => selection && overlap(one, selected())) ?? alternatives()[0]),
  nextType: () => chooseType((type + 1) % status.types.length),
  add: () => openNaming(""),
  rename: () => openNaming(status.types[type][0]),
  search: () => (byId("searching").showModal(), byId("query").select()),
  finish() {
    byId("file").textContent = status.file;
    byId("command").textContent = status.command;
    byId("finishing").showModal();
  },
  repeat() {
    const span = chosenSpan();
    if (!span) return say("Choose a span first.");
    ask("/repeat", { key: passage.key, spans: [span.slice(0, 3)] }, ({ repeats, ...answer }) => {
      status = answer;
      change(repeats.filter((one) => !spans.some((other) => overlap(one, other) && other[1] - other[0] > one[1] - one[0])));
      say(`“${textOf(span)}” is marked here, and will be suggested wherever it comes.`);
    });
  },
};
const KEYS = { enter: "accept", s: "skip", b: "back", u: "undo", r: "repeat", a: "alternative", t: "nextType" };
Object.assign(KEYS, { n: "add", m: "rename", "/": "search", f: "finish", delete: "remove", backspace: "remove" });

document.addEventListener("keydown", (event) => {
  const key = (event.ctrlKey || event.metaKey) && event.key === "z" ? "u" : event.key.toLowerCase();
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z");
  if (isShortcut || document.querySelector("dialog[open]") || (key === "enter" && event.target.matches("button"))) return;
  const digit = /^\d$/.test(key) ? key : event.code.match(/^Digit(\d)$/)?.[1];
  const step = { arrowright: 1, arrowleft: -1, home: -Infinity, end: Infinity }[key];
  if (!(KEYS[key] || digit || step || key === "escape")) return;
  event.preventDefault();
  if (waiting || (event.repeat && !step)) return;
  if (KEYS[key]) actions[KEYS[key]]();
  else if (digit) chooseType((Number(digit) + 9) % 10);
  else if (step && passage) move(key.startsWith("arrow") && byId("passage").matches(":dir(rtl)") ? -step : step, event.shiftKey);
  else (selection = null), draw();
});

function wordAt({ clientX, clientY }) {
  const word = document.elementFromPoint(clientX, clientY)?.closest("[data-word]");
  return word ? Number(word.dataset.word) : null;
}

// A drag marks its words with the current type. So does a click on a word, unless that chooses a span.
byId("passage").addEventListener("pointerdown", (event) => {
  if (waiting || event.button || event.target.matches("button")) return;
  const word = wordAt(event);
  drag = word === null ? null : [event.shiftKey && selection ? selection[0] : word, word];
  byId("passage").setPointerCapture(event.pointerId);
});
byId("passage").addEventListener("pointermove", (event) => {
  if (!drag || [null, drag[1]].includes(wordAt(event))) return;
  selection = drag = [drag[0], wordAt(event)];
  for (const word of byId("passage").querySelectorAll("span[data-word]")) {
    word.classList.toggle("selected", overlap(selected(), [Number(word.dataset.word), Number(word.dataset.word) + 1]));
  }
});
byId("passage").addEventListener("pointerup", (event) => {
  if (event.target.matches("button")) return; // Drawing again would take the button from under its click.
  [selection, drag] = [drag, null];
  if (!selection || (selection[0] === selection[1] && chosenSpan())) draw();
  else take([...selected(), status.types[type][0]]);
});
byId("passage").addEventListener("pointercancel", () => (drag = null));

for (const id of ["accept", "skip", "back", "undo", "repeat", "search", "finish"]) byId(id).onclick = () => waiting || actions[id]();
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onclose = () => byId("passage").focus({ preventScroll: true });
}
byId("searching").querySelector("form").onsubmit = (event) => {
  event.preventDefault();
  ask("/search", { name: byId("query").value }, showHits, (text) => (byId("searched").textContent = text));
};
ask("/show", {}, show);
