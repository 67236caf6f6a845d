// A run's data in the page: numbered blobs, each unpacked when it is first needed.
const SIDE = 64;
const CELLS = SIDE * SIDE;
const PNG_START = "iVBOR";

function remembering(most, load) {
  const kept = new Map();
  return (key) => {
    const value = kept.get(key) ?? load(key);
    kept.delete(key);
    kept.set(key, value);
    if (kept.size > most) kept.delete(kept.keys().next().value);
    return value;
  };
}

function openBlobs(holder) {
  const textOf = (number) => holder.children[number].textContent;
  const bytesOf = (number) => {
    const text = atob(textOf(number));
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return new Blob([bytes]);
  };
  const inflate = (number) => new Response(bytesOf(number).stream().pipeThrough(new DecompressionStream("deflate")));
  return { textOf, bytesOf, inflate, json: remembering(16, (number) => inflate(number).json()) };
}

// The index that packing.py wrote, with the means to read the frames and cards that it lists.
async function openRun(holder) {
  const blobs = openBlobs(holder);
  const index = await blobs.json(Number(holder.dataset.index));
  const { turns, film, chapters, chapter } = index;
  const painters = await Promise.all((film.painters ?? []).map((view) => makePainter(view, blobs)));

  const firstFrames = [0];
  for (const turn of turns) firstFrames.push(firstFrames.at(-1) + turn.frames);

  const gridBlock = remembering(24, async (block) => {
    const grids = new Uint8Array(await blobs.inflate(film.blocks[block]).arrayBuffer());
    for (let i = CELLS; i < grids.length; i++) grids[i] ^= grids[i - CELLS];
    return grids;
  });

  async function gridAt(turn, frame) {
    const place = firstFrames[turn] + frame;
    const start = (place % film.block) * CELLS;
    return (await gridBlock(Math.floor(place / film.block))).subarray(start, start + CELLS);
  }

  const still = remembering(32, async (number) => {
    if (!blobs.textOf(number).startsWith(PNG_START)) return { text: await blobs.json(number) };
    const image = await createImageBitmap(blobs.bytesOf(number));
    return { image, width: image.width, height: image.height };
  });

  // A frame as the agent saw it: an `image` with its `width` and `height` in the agent's coordinates, `text`, or both.
  // Where the standard picture `standsIn` for one that was left out, those coordinates do not hold.
  async function frameAt(turn, frame) {
    if (!(frame >= 0 && frame < turns[turn]?.frames)) return { text: "There is no such frame." };
    if (!film.stills) return painters[film.views[turn]](await gridAt(turn, frame));
    const numbers = film.stills[turn][frame];
    if (numbers === null && film.painters) return { ...painters[0](await gridAt(turn, frame)), standsIn: true };
    if (numbers === null) return { text: "This frame is left out, to keep the page within its size limit." };
    return Object.assign({}, ...(await Promise.all(numbers.map(still))));
  }

  return {
    ...index,
    json: blobs.json,
    frameAt,
    lastTurn: turns.length - 1,
    lastFrame: (turn) => turns[turn].frames - 1,
    marksOf: (kind) => index.marks[kind] ?? [],
    cardsAt: async (turn) => (turn < 0 ? [] : (await blobs.json(chapters[Math.floor(turn / chapter)]))[turn % chapter]),
  };
}
