// The questions of one run or of several. A question is the list of each run's answer, as questions.py describes it.
const FILTERS = ["outcome", "kind", "difficulty"];
const STANDARD_SCALE = 8; // A cell's pixels in the standard picture.
const player = { redraw: () => drawQuestion() };
const sides = all(".answers > section").map((section, i) => ({
  part: (name) => $(`r${i}-${name}`),
  boards: all(".stage", section).map((stage, frame) => ({ stage, screen: makeScreen(`r${i}-${frame}-`, player.redraw) })),
}));
let [runs, questions, listed, at, look, drawn] = [[], [], [], 0, null, {}];

const toneOf = ({ score, verdict }) => (score > 0 ? "good" : score === 0 && verdict !== "near miss" ? "bad" : "warn");
const pillOf = (answer) => element("span", `pill ${toneOf(answer)}`, answer.verdict);

// The values of a filter that list this question.
function valuesOf(name, answers) {
  if (name !== "outcome") return answers[0][name] === null ? [] : [String(answers[0][name])];
  const scores = new Set(answers.map(({ score }) => score).filter((score) => score !== null));
  return [scores.has(0) && "missed", scores.size > 1 && "differs", ...answers.map(({ verdict }) => verdict)].filter(Boolean);
}

async function openNewer(page) {
  const holders = all("[data-answers]", page);
  const opened = await Promise.all(holders.map((holder) => openRun(holder.firstElementChild)));
  const answers = await Promise.all(opened.map((run, i) => run.json(Number(holders[i].dataset.answers))));
  [runs, questions] = [opened, answers[0].map((_, i) => answers.map((own) => own[i]))];
  for (const name of FILTERS) {
    const chosen = $(name).value || "all";
    const values = [...new Set(questions.flatMap((question) => valuesOf(name, question)))].sort();
    const first = name === "outcome" ? ["all", "missed", ...(runs.length > 1 ? ["differs"] : [])] : ["all"];
    $(name).replaceChildren(...[...new Set([...first, ...values, chosen])].map((value) => new Option(value, value)));
    $(name).value = chosen;
    $(name).parentElement.hidden = !values.length;
  }
  drawList();
}

function drawList() {
  const passes = (i) => FILTERS.every((name) => ["all", ...valuesOf(name, questions[i])].includes($(name).value));
  listed = [...questions.keys()].filter(passes);
  $("matches").textContent = `${listed.length.toLocaleString("en")} of ${questions.length.toLocaleString("en")} questions`;
  $("list").replaceChildren(
    ...listed.map((i) => {
      const { kind, difficulty } = questions[i][0];
      const row = Object.assign(element("button"), { value: i, onclick: () => goTo(i) });
      row.append(element("b", "", i + 1), element("span", "", `${kind} ${difficulty ?? ""}`), ...questions[i].map(pillOf));
      return row;
    }),
  );
}

// The ring of the answer given, and a box round the right cells. Corners are cells' middles, so the box is widened.
function marksOf(run, { turn, cells, located, side }, seen) {
  if (!cells) return { click: run.turns[turn + 1]?.click };
  const places = seen.standsIn ? cells.map((cell) => cell?.map((value) => (value + 0.5) * STANDARD_SCALE)) : located;
  const [click, ...corners] = places.map((place) => place?.map((value) => value + 0.5));
  const [xs, ys] = [0, 1].map((axis) => corners.filter(Boolean).map((corner) => corner[axis]));
  const [x, y, width, height] = [Math.min(...xs), Math.min(...ys), Math.max(...xs) - Math.min(...xs), Math.max(...ys) - Math.min(...ys)];
  const margin = Math.max(width, height) / Math.max(side - 1, 1) || seen.width / SIDE;
  return { click, key: xs.length > 0 && [x - margin, y - margin, width + 2 * margin, height + 2 * margin] };
}

async function prepareAnswer({ part, boards }, number) {
  const [run, answer] = [runs[number], questions[at][number]];
  const count = run.turns[answer.turn]?.frames ?? 0;
  const frames = await Promise.all(Array.from({ length: count }, (_, frame) => run.frameAt(answer.turn, frame)));
  const cards = count ? (await run.cardsAt(answer.turn)).filter(({ title }) => !title.startsWith("Context ends")) : [];
  const showLook = (view) => {
    const i = questions.findIndex((question) => question[number].turn === view.turn);
    if (i >= 0) goTo(i, { ...view, number }).then(() => boards[view.frame]?.stage.scrollIntoView({ block: "nearest" }));
  };
  const items = await Promise.all(cards.map((card) => drawCard(run, card, showLook)));
  return () => {
    part("verdict").replaceChildren(pillOf(answer));
    part("given").textContent = answer.answer || "none";
    part("right").textContent = answer.key ?? "cannot be worked out here";
    boards.forEach(({ stage, screen }, frame) => {
      const seen = frames[frame];
      stage.hidden = !seen;
      if (!seen) return;
      stage.querySelector(".frame-name").textContent = count > 1 ? `frame ${frame}` : "";
      const region = look?.number === number && look.frame === frame && run.asSeen && !seen.standsIn && look.region;
      screen.show(seen, { click: false, key: false, region, ...(frame === count - 1 && marksOf(run, answer, seen)) });
    });
    // Cards that are drawn again stay as the reader opened them.
    const content = JSON.stringify([at, cards]);
    if (drawn[number] !== content) part("cards").replaceChildren(...items);
    drawn[number] = content;
  };
}

async function drawQuestion() {
  const [number, question] = [at, questions[at]];
  const answers = question ? await Promise.all(sides.map(prepareAnswer)) : [];
  if (question !== questions[at]) return; // The reader has moved on.
  $("question").hidden = !question;
  for (const row of $("list").children) row.ariaCurrent = Number(row.value) === at ? "true" : null;
  if (!question) return;
  $("title").textContent = `Question ${number + 1} · ${question[0].name}`;
  $("words").textContent = question.find(({ words }) => words)?.words ?? (question[0].score === null ? "This question was not shown." : "");
  for (const drawAnswer of answers) drawAnswer();
  document.body.dataset.at = number + 1;
}

function move(number, view = null, how = "replaceState") {
  [at, look] = [number, view];
  const chosen = FILTERS.map((name) => [name, $(name).value]).filter(([, value]) => value !== "all");
  ifAllowed(() => history[how](null, "", `#${new URLSearchParams([["question", at + 1], ...chosen])}`));
  const [list, row] = [$("list"), $("list").children[listed.indexOf(at)]];
  if (row) list.scrollTop = Math.min(Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight), row.offsetTop);
  return drawQuestion();
}

function goTo(number, view) {
  player.onMove?.();
  return move(number, view, view && number !== at ? "pushState" : "replaceState");
}

// A page that is opened without a place begins with the questions that were missed.
function followAddress() {
  const hasMissed = !$("newest") && questions.some((question) => valuesOf("outcome", question).includes("missed"));
  const asked = new URLSearchParams(location.hash.slice(1) || (hasMissed ? "outcome=missed" : ""));
  for (const name of FILTERS) $(name).value = all("option", $(name)).find(({ value }) => value === asked.get(name))?.value ?? "all";
  drawList();
  const number = asked.get("question") - 1;
  return move(questions[number] ? number : (listed[0] ?? -1));
}

const showNewest = () => move(Math.max(questions.findLastIndex(([{ turn }]) => turn < runs[0].lastTurn), 0));
const keys = {
  ArrowLeft: () => goTo(listed.findLast((i) => i < at) ?? at),
  ArrowRight: () => goTo(listed.find((i) => i > at) ?? at),
};
addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key) || event.target.closest(".well, .digits") || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
});
addEventListener("popstate", followAddress);
$("back").addEventListener("click", keys.ArrowLeft);
$("forward").addEventListener("click", keys.ArrowRight);
for (const name of FILTERS) $(name).addEventListener("change", () => (drawList(), goTo(listed.includes(at) ? at : (listed[0] ?? -1))));
for (const exact of all(".digits details")) exact.open = true;

const wasLinked = Boolean(location.hash);
await openNewer(document);
await followAddress();
$("loading").hidden = true;
