// Where the reader is, and the ways to move. A place is `at` a turn of a replay or a step of a comparison.
const TURN_PAUSE = 450;
const ADDRESS_PAUSE = 350; // Browsers limit how often the address may change.
const clamp = (value, most) => Math.min(Math.max(Math.trunc(value) || 0, 0), most);

// The `course` has the `unit` of its places, `last()`, `lastFrame(at)`, `landmarks()`, `pause(place)`, `draw(place)`
// and its `screens`. `onMove` is called when the reader moves.
function makePlayer(course) {
  let place = { at: 0, frame: 0, region: null };
  let drawing = null;
  let playing = null;
  let addressDue = null;

  // Moves that arrive while a frame is being drawn are skipped, all but the latest.
  function move(at, frame = Infinity, region = null) {
    at = clamp(at, course.last());
    place = { at, frame: clamp(frame, course.lastFrame(at)), region };
    drawing ??= (async () => {
      try {
        for (let drawn; drawn !== place; ) await draw((drawn = place));
      } finally {
        drawing = null;
      }
    })();
    return drawing;
  }

  async function draw(to) {
    const { at, frame } = to;
    await course.draw(to);
    const most = course.lastFrame(at);
    if (!most) $("frame").blur(); // A disabled slider would swallow every key.
    if (to === place) Object.assign($("frame"), { max: most, value: frame, disabled: !most });
    $("frame-label").textContent = most ? `frame ${frame} (0 to ${most})` : "one frame";
    if (to === place) $("turn").value = at;
    document.body.dataset.at = `${at}.${frame}`;
    addressDue ??= setTimeout(writeAddress, ADDRESS_PAUSE, "replaceState");
  }

  function writeAddress(how) {
    clearTimeout(addressDue);
    addressDue = null;
    const region = place.region ? `&region=${place.region}` : "";
    ifAllowed(() => history[how](null, "", `#${course.unit}=${place.at}&frame=${place.frame}${region}`));
  }

  function followAddress() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const region = asked.get("region")?.split(",").map(Number);
    const isRegion = region?.length >= 4 && region.every(Number.isFinite);
    return goTo(Number(asked.get(course.unit)), Number(asked.get("frame") ?? Infinity), isRegion ? region : null);
  }

  function stop() {
    playing = null;
    $("play").textContent = "Play";
    player.onMove?.();
  }

  function goTo(at, frame, region) {
    stop();
    return move(at, frame, region);
  }

  // Like following a link: Back returns to where the reader was.
  function jumpTo(at, frame, region) {
    writeAddress("replaceState");
    goTo(at, frame, region);
    writeAddress("pushState");
  }

  function stepFrame(by) {
    const { at, frame } = place;
    if (frame + by > course.lastFrame(at)) return at < course.last() && move(at + 1, 0);
    return frame + by < 0 ? at > 0 && move(at - 1) : move(at, frame + by);
  }

  async function playOrPause() {
    const wasPlaying = playing;
    stop();
    if (wasPlaying) return;
    const mine = (playing = {});
    const atEnd = () => place.at === course.last() && place.frame === course.lastFrame(place.at);
    $("play").textContent = "Pause";
    if (atEnd()) await move(0, 0);
    while (playing === mine && !atEnd()) {
      await new Promise((done) => setTimeout(done, course.pause(place) / $("speed").value));
      if (playing === mine) await stepFrame(1);
    }
    if (playing === mine) stop();
  }

  const byTurn = (by) => (event) => goTo(place.at + by * (event.shiftKey ? 10 : 1));
  const byFrame = (by) => () => (stop(), stepFrame(by));
  const byZoom = (by) => () => course.screens.forEach((screen) => screen.zoomBy(by));
  const keys = {
    ArrowLeft: byTurn(-1), ArrowRight: byTurn(1),
    ArrowUp: byFrame(-1), ArrowDown: byFrame(1), ",": byFrame(-1), ".": byFrame(1),
    "+": byZoom(1), "=": byZoom(1), "-": byZoom(-1),
    Home: () => goTo(0),
    End: () => goTo(course.last()),
    "[": () => goTo(course.landmarks().findLast((at) => at < place.at) ?? 0),
    "]": () => goTo(course.landmarks().find((at) => at > place.at) ?? course.last()),
    " ": playOrPause,
  };

  addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || keepsKey(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event);
  });
  addEventListener("popstate", followAddress);
  addEventListener("click", ({ target }) => {
    const link = target.closest("[data-go]");
    if (!link) return;
    jumpTo(Number(link.dataset.go));
    scrollTo(0, 0);
  });
  $("turn").addEventListener("input", () => goTo($("turn").valueAsNumber));
  $("frame").addEventListener("input", () => goTo(place.at, $("frame").valueAsNumber, place.region));
  $("back").addEventListener("click", keys.ArrowLeft);
  $("forward").addEventListener("click", keys.ArrowRight);
  $("play").addEventListener("click", playOrPause);

  const player = { move, goTo, jumpTo, followAddress, redraw: () => move(place.at, place.frame, place.region) };
  return player;
}

// Whether the focused element has a use of its own for the key, as a list or a pane with more to scroll to has.
function keepsKey({ target, key, shiftKey }) {
  if (target.matches("select") || (key === " " && target.matches("button, summary, [type=checkbox]"))) return true;
  const down = ["ArrowUp", "ArrowDown", "Home", "End", " "].includes(key);
  const across = ["ArrowLeft", "ArrowRight"].includes(key);
  if (target.matches("[type=range]")) return (down || across) && key !== " " && !shiftKey;
  if (down && target.closest(".usage")) return true; // It lies below the player, so these scroll the page.
  for (let pane = target.closest(".pane"); pane; pane = pane.parentElement.closest(".pane")) {
    if ((down && pane.scrollHeight > pane.clientHeight) || (across && pane.scrollWidth > pane.clientWidth)) return true;
  }
  return false;
}

// A button or list that was used with the mouse must not keep the space bar and the arrows for itself.
let usesMouse = false;
addEventListener("pointerdown", () => (usesMouse = true));
addEventListener("keydown", () => (usesMouse = false));
addEventListener("click", ({ target }) => usesMouse && target.closest("button, summary, [type=checkbox]")?.blur());
$("speed").addEventListener("change", () => usesMouse && $("speed").blur());

// How long a frame stays while playing. A grid game waits for the next action; other games run on.
const pauseOf = (run, isLastFrame) => (isLastFrame && run.hasGrids ? TURN_PAUSE : 1000 / run.fps);
