// The replay of one run.
let run = await openRun($("blobs"));
const screen = makeScreen("", () => player.redraw());
const story = makeStory("", (turn, frame, region) => player.jumpTo(turn, frame, region));

const player = makePlayer({
  unit: "turn",
  screens: [screen],
  last: () => run.lastTurn,
  lastFrame: (turn) => run.lastFrame(turn),
  landmarks: () => LANDMARKS.flatMap(run.marksOf).sort((a, b) => a - b),
  pause: ({ at, frame }) => pauseOf(run, frame === run.lastFrame(at)),
  async draw({ at: turn, frame, region }) {
    const shown = run; // A page that follows a run may get a newer one meanwhile.
    const [seen, drawStory] = await Promise.all([shown.frameAt(turn, frame), story.prepare(shown, turn, frame)]);
    screen.draw(shown, seen, { turn, frame, region });
    drawStory();
    $("turn-label").textContent = `Turn ${turn.toLocaleString("en")} of ${shown.lastTurn.toLocaleString("en")}`;
  },
});

function drawOverview() {
  const bands = run.turns.flatMap(({ level }, i) => (i === 0 || level !== run.turns[i - 1].level ? [[i, level]] : []));
  drawTimeline({ last: run.lastTurn, bands, marks: run.marks, stuck: run.stuck }, player.goTo);
  $("clicks").hidden = !run.turns.some((turn) => turn.click);
}

const showNewest = () => player.move(run.lastTurn);

async function openNewer(page) {
  run = await openRun(page.getElementById("blobs"));
  for (const id of ["notes-pane", "notes-title"]) $(id).hidden = page.getElementById(id).hidden;
  if ($("rules")) $("rules").lastElementChild.replaceWith(page.getElementById("rules").lastElementChild);
  drawOverview();
}

const wasLinked = Boolean(location.hash);
drawOverview();
await player.followAddress();
$("loading").hidden = true;
