// One run's frame, with its clicks, an outlined region and a zoom. `side` begins the ids of its elements.
const ZOOMS = [1, 2, 3, 4, 6, 8];
const LEGIBLE_CELL = 10; // In a cell of fewer pixels, a number is only speckle.
const TINT_KEY = "vista-gym.colour-cells";
let tinted = ifAllowed(() => localStorage.getItem(TINT_KEY)) !== "no";

function makeScreen(side, redraw) {
  const part = (name) => $(side + name);
  const [well, canvas] = [part("well"), part("canvas")];
  let zoom = 1;
  let seen = {};

  function paint() {
    if (!seen.image) return;
    const shownWidth = canvas.clientWidth * devicePixelRatio;
    const tooSmall = Boolean(seen.colours) && shownWidth < LEGIBLE_CELL * SIDE;
    const image = tooSmall && tinted ? seen.colours : seen.image;
    const { width, height } = image;
    Object.assign(canvas, { width, height }).getContext("2d").drawImage(image, 0, 0);
    // Enlarge without smoothing, as the agent's tools do; smooth only where pixels would otherwise be dropped or uneven.
    canvas.classList.toggle("crisp", shownWidth >= 2 * width);
  }

  // What lies under the point, in pixels from the well's corner, stays there.
  function zoomTo(next, x = well.clientWidth / 2, y = well.clientHeight / 2) {
    const content = part(seen.image ? "screen" : "plain");
    const before = content.getBoundingClientRect();
    const corner = well.getBoundingClientRect();
    const [across, down] = [(corner.left + x - before.left) / before.width, (corner.top + y - before.top) / before.height];
    well.style.setProperty("--zoom", (zoom = next));
    well.classList.toggle("zoomed", zoom > 1);
    const after = content.getBoundingClientRect();
    well.scrollBy(after.left + across * after.width - corner.left - x, after.top + down * after.height - corner.top - y);
    part("zoom-out").disabled = zoom === ZOOMS[0];
    part("zoom-in").disabled = zoom === ZOOMS.at(-1);
    paint();
  }

  const zoomBy = (steps) => zoomTo(ZOOMS[ZOOMS.indexOf(zoom) + steps] ?? zoom);

  function pin(name, box) {
    part(name).hidden = !box;
    const [left, top, across, down] = (box || []).map((value, i) => `${(100 * value) / (i % 2 ? seen.height : seen.width)}%`);
    Object.assign(part(name).style, { left, top }, across && { width: across, height: down });
  }

  // Each of the `pins` is a point or a box on the picture, or false.
  function show(picture, pins) {
    seen = picture;
    part("stand-in").hidden = !seen.standsIn;
    part("screen").hidden = !seen.image;
    part("plain").hidden = Boolean(seen.image);
    part(seen.image ? "exact" : "plain").textContent = seen.text ?? "";
    part("digits").hidden = !(seen.image && "text" in seen);
    part("tint").parentElement.hidden = !seen.colours;
    part("tint").checked = tinted;
    if (!seen.image) return;
    part("screen").style.setProperty("--shape", seen.image.width / seen.image.height);
    paint();
    for (const [name, box] of Object.entries(pins)) pin(name, box);
  }

  function draw(run, picture, { turn, frame, region }) {
    const centre = (click) => !picture.standsIn && click?.map((value) => value + 0.5);
    const isLast = frame === run.lastFrame(turn);
    const showsNewLevel = isLast && run.turns[turn].level !== run.turns[turn - 1]?.level; // The click was in the old one.
    const showsNewView = run.film.views[turn] !== run.film.views[turn - 1];
    show(picture, {
      click: !showsNewLevel && !showsNewView && centre(run.turns[turn].click),
      "next-click": isLast && centre(run.turns[turn + 1]?.click),
      region: run.asSeen && !picture.standsIn && region,
    });
  }

  part("zoom-in").addEventListener("click", () => zoomBy(1));
  part("zoom-out").addEventListener("click", () => zoomBy(-1));
  part("screen").addEventListener("dblclick", ({ clientX, clientY }) => {
    const { left, top } = well.getBoundingClientRect();
    zoomTo(zoom > 1 ? 1 : 3, clientX - left, clientY - top);
  });
  // Dragging the board must not give it the focus, or it would keep the arrow keys.
  part("screen").addEventListener("mousedown", (event) => (event.preventDefault(), document.activeElement?.blur()));
  part("screen").addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") well.scrollBy(-event.movementX, -event.movementY);
  });
  part("tint").addEventListener("change", () => {
    tinted = part("tint").checked;
    ifAllowed(() => localStorage.setItem(TINT_KEY, tinted ? "yes" : "no"));
    redraw();
  });
  addEventListener("resize", paint);
  return { draw, show, zoomBy };
}
