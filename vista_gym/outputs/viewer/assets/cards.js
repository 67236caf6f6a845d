// What the model said, looked at and wrote down. All of it enters the page as textContent, never as markup.
const NOTE_NAMES = { guide: "GUIDE.md", working: "WORKING.md", summary: "Summary" };

function folded(title, text, tag) {
  const details = element("details");
  details.append(element("summary", "", title), element(tag, "quote", text));
  return details;
}

async function thumbnail(run, view, goTo) {
  const button = element("button", "view");
  const seen = await run.frameAt(view.turn, view.frame);
  if (seen.image) {
    // A region is in the agent's coordinates, which mean nothing under another renderer.
    const region = (run.asSeen && !seen.standsIn && view.region) || [0, 0, seen.width, seen.height];
    const image = tinted && seen.colours && region[2] > SIDE / 4 ? seen.colours : seen.image; // Numbers need room.
    const [x, y, width, height] = region.map((value) => (value * image.width) / seen.width);
    const canvas = element("canvas");
    const zoom = 256 / Math.max(width, height, 1);
    Object.assign(canvas, { width: Math.max(width * zoom, 1), height: Math.max(height * zoom, 1) });
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = zoom < 1 || seen.width !== image.width;
    pen.drawImage(image, x, y, width, height, 0, 0, canvas.width, canvas.height);
    button.append(canvas);
  }
  button.title = view.label || `turn ${view.turn}, frame ${view.frame}`;
  button.append(element("span", "", button.title.replace(/, region x=[^:]*$/, "")));
  button.addEventListener("click", () => goTo(view));
  return button;
}

async function drawCard(run, card, goTo) {
  const item = element("li", card.kind);
  item.append(element("h3", "", card.title));
  if (card.reasoning) item.append(folded("Reasoning", card.reasoning, "p"));
  if (card.text) item.append(element("p", "said", card.text));
  if (card.views?.length) {
    const views = item.appendChild(element("div", "views"));
    views.append(...(await Promise.all(card.views.map((view) => thumbnail(run, view, goTo)))));
  }
  if (card.call) item.append(folded("Call and result", `${card.call}\n${card.result}`, "pre"));
  return item;
}

// The notes as they stood when the model left this turn. Lines that it added on this turn are marked.
async function drawNotes(run, turn) {
  const parts = [];
  for (const [note, name] of Object.entries(NOTE_NAMES)) {
    const saves = run.notes.filter((save) => save[1] === note);
    if (!saves.length) continue;
    const [now, before] = [turn, turn - 1].map((until) => saves.findLast((save) => save[0] <= until));
    const [text, earlier] = await Promise.all([now, before].map((save) => (save ? run.json(save[2]) : "")));
    const heading = element("h3", "", name);
    const when = now ? `${text ? "written" : "cleared"} on turn ${now[0]}` : "not yet written";
    heading.append(element("span", "soft", when));
    const body = Object.assign(element("pre"), { id: note });
    const old = new Set(earlier.split("\n"));
    const lines = now === before ? [text] : text.split(/(?<=\n)/);
    for (const line of lines) body.append(now === before || old.has(line.replace(/\n$/, "")) ? line : element("ins", "", line));
    parts.push(heading, body);
  }
  return parts;
}

// A turn that wins a level ends on the next one, so its earlier frames are still of the level that it won.
function statusOf(run, turn, frame) {
  const { state, level, won, score } = run.turns[turn];
  const events = LANDMARKS.filter((kind) => run.marksOf(kind).includes(turn));
  const isStuck = run.stuck.some(([first, last]) => first <= turn && turn <= last);
  const beginsLevel = won && level > won && frame === run.lastFrame(turn);
  const facts = [
    won ? beginsLevel && `level ${level} begins` : level !== null && `level ${level}`,
    score && `score ${score}`,
    !["NOT_FINISHED", "GAME_OVER"].includes(state) && state,
  ];
  return [
    ...events.map((kind) => element("span", `pill ${kind}`, kind === "level" ? `Level ${won} won` : MARKS[kind])),
    ...(isStuck ? [element("span", "pill stuck", "stuck")] : []),
    ...facts.filter(Boolean).map((fact) => element("span", "pill", fact)),
  ];
}

// One run's pane of words. `prepare` gathers a turn, and returns the function that puts it all on the page at once.
function makeStory(side, jumpTo) {
  const part = (name) => $(side + name);
  const goTo = ({ turn, frame, region }) => {
    jumpTo(turn, frame, region);
    part("well").scrollIntoView({ block: "nearest" }); // On a narrow screen, the frame is above the words.
  };
  let drawn = {};
  // Back returns to a turn's words as the reader left them.
  const left = new Map();
  let goesBack = false;
  addEventListener("popstate", () => (goesBack = true));

  async function prepareTurn(run, turn, earlier) {
    const [before, own, notes] = await Promise.all([run.cardsAt(turn - 1), run.cardsAt(turn), part("notes") && drawNotes(run, turn)]);
    const said = before.findLast((card) => card.kind === "model" && card.text);
    const next = run.turns[turn + 1];
    const listed = next && !own.some((card) => card.kind === "play") ? [...own, { kind: "play", title: "Next action", text: next.action }] : own;
    // A turn that is drawn again, as in a run that is followed, keeps the cards that the reader may have opened.
    const kept = earlier?.items ?? [];
    const isKept = (card, i) => kept[i] && JSON.stringify(card) === JSON.stringify(earlier.listed[i]);
    const items = await Promise.all(listed.map((card, i) => (isKept(card, i) ? kept[i] : drawCard(run, card, goTo))));
    return () => {
      const top = part("story").scrollTop;
      if (top || part("cards").querySelector("[open]")) left.set(drawn.turn, { ...drawn, top });
      else left.delete(drawn.turn);
      part("action").textContent = run.turns[turn].action;
      part("words").textContent = run.turns[turn].words ?? "";
      part("expectation").hidden = !said;
      part("expected-title").textContent = said?.expects ? "Expected" : "Said earlier";
      part("expected").textContent = said?.text ?? "";
      part("cards").replaceChildren(...items);
      part("notes")?.replaceChildren(...notes);
      if (drawn.turn !== turn) part("story").scrollTop = earlier?.top ?? 0;
      drawn = { run, turn, listed, items };
    };
  }

  async function prepare(run, turn, frame) {
    const earlier = drawn.turn === turn ? drawn : goesBack ? left.get(turn) : null;
    goesBack = false;
    const drawTurn = drawn.run === run && drawn.turn === turn ? null : await prepareTurn(run, turn, earlier);
    return () => {
      drawTurn?.();
      part("status").replaceChildren(...statusOf(run, turn, frame));
    };
  }

  return { prepare };
}
