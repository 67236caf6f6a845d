// Grids drawn as vista_renderers draws them. A test holds the pictures equal, pixel for pixel.
const rgba = ([r, g, b]) => (255 << 24) | (b << 16) | (g << 8) | r;

function picture(width, fill, height = width) {
  const pixels = new Uint32Array(width * height);
  fill(pixels);
  const image = new OffscreenCanvas(width, height);
  image.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, 0);
  return { image, width, height };
}

function flatPainter({ colors, scale, lines }) {
  const size = SIDE * scale;
  const plain = colors.map(rgba);
  const lined = lines ? colors.map((color) => rgba(color.map((value) => (3 * value) >> 2))) : plain;
  return (grid) =>
    picture(size, (pixels) => {
      for (let y = 0; y < size; y++) {
        const row = Math.floor(y / scale) * SIDE;
        for (let x = 0; x < size; x++) {
          pixels[y * size + x] = (x % scale && y % scale ? plain : lined)[grid[row + Math.floor(x / scale)]];
        }
      }
    });
}

function digitsPainter({ colors, hex }) {
  const TILE = 20;
  const symbols = colors.map((_, color) => color.toString(hex ? 16 : 10));
  const [bare, coloured] = [false, true].map((tint) => {
    const sheet = new OffscreenCanvas(TILE * colors.length, TILE);
    const pen = sheet.getContext("2d");
    Object.assign(pen, { font: `${hex ? 18 : 16}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    colors.forEach(([r, g, b], color) => {
      pen.fillStyle = tint ? `rgb(${r} ${g} ${b})` : "#fff";
      pen.fillRect(color * TILE, 0, TILE, TILE);
      pen.fillStyle = tint && 2 * r + 5 * g + b < 900 ? "#fff" : "#000";
      pen.fillText(symbols[color], (color + 0.5) * TILE, TILE / 2 + 1, TILE - 3);
    });
    return new Uint32Array(pen.getImageData(0, 0, sheet.width, TILE).data.buffer);
  });
  const paintColours = flatPainter({ colors, scale: 1 });
  return (grid) => {
    const tiles = tinted ? coloured : bare;
    const { image } = picture(SIDE * TILE, (pixels) => {
      for (let y = 0, at = 0; y < SIDE * TILE; y++) {
        for (let column = 0; column < SIDE; column++) {
          const from = ((y % TILE) * colors.length + grid[Math.floor(y / TILE) * SIDE + column]) * TILE;
          for (let x = 0; x < TILE; x++) pixels[at++] = tiles[from + x];
        }
      }
    });
    const line = (_, y) => Array.from(grid.subarray(y * SIDE, (y + 1) * SIDE), (c) => symbols[c]).join(hex ? "" : " ");
    const text = Array.from({ length: SIDE }, line).join("\n");
    return { image, colours: paintColours(grid).image, width: SIDE, height: SIDE, text };
  };
}

// The look-ups of vista_renderers.three_d.tables, which explains them.
async function reliefPainter({ colors, shape: [height, width], levels, layers, tables }, { inflate }) {
  const read = async (name, Type) => new Type(await inflate(tables[name]).arrayBuffer());
  const [patches, patterns, cells, reach, tones] = await Promise.all([
    read("patches", Uint32Array), read("patterns", Uint32Array), read("cells", Uint16Array),
    read("reach", Uint8Array), read("tones", Uint8Array),
  ]);
  const STATES = 3 * levels.length;
  const shades = colors.map(rgba);
  const outcomes = new Uint8Array(cells.length / layers);
  const [heights, states] = [new Uint8Array(CELLS + 1), new Uint8Array(CELLS + 1)];
  return (grid) => {
    for (let cell = 0; cell < CELLS; cell++) {
      heights[cell] = levels[grid[cell]];
      const drop = cell % SIDE ? Math.max(heights[cell - 1] - heights[cell], 0) : 0;
      states[cell] = grid[cell] + drop * levels.length;
    }
    for (let layer = layers - 1; layer >= 0; layer--) {
      for (let patch = 0, at = layer * outcomes.length; patch < outcomes.length; patch++, at++) {
        if (heights[cells[at]] >= reach[at]) outcomes[patch] = layer * STATES + states[cells[at]];
      }
    }
    const fill = (pixels) => {
      for (let i = 0; i < pixels.length; i++) {
        pixels[i] = shades[tones[patterns[i] * layers * STATES + outcomes[patches[i]]]];
      }
    };
    return picture(width, fill, height);
  };
}

// The tiles and edges of vista_renderers.skin.paint. Where two edges meet, the one that it draws last wins.
async function skinPainter({ colors, tiles, tile, period }, { inflate }) {
  const tones = new Uint8Array(await inflate(tiles).arrayBuffer());
  const shades = colors.map(rgba);
  const [LIT, SHADOWED] = [colors.length / 3, (2 * colors.length) / 3];
  const size = SIDE * tile;
  return (grid) =>
    picture(size, (pixels) => {
      for (let cell = 0; cell < CELLS; cell++) {
        const [row, column, own] = [Math.floor(cell / SIDE), cell % SIDE, grid[cell]];
        const facing = (other) => (own > other ? LIT : own < other ? SHADOWED : 0);
        const [top, left] = [row && facing(grid[cell - SIDE]), column && facing(grid[cell - 1])];
        const bottom = row < SIDE - 1 && grid[cell + SIDE] !== own ? SHADOWED : 0;
        const right = column < SIDE - 1 && grid[cell + 1] !== own ? SHADOWED : 0;
        let from = ((own * period + (row % period)) * period + (column % period)) * tile * tile;
        for (let y = 0; y < tile; y++) {
          const across = y === 0 ? top : y === tile - 1 ? bottom : 0;
          for (let x = 0; x < tile; x++) {
            const edge = tile < 3 ? 0 : (x === 0 ? left : x === tile - 1 ? right : 0) || across;
            pixels[(row * tile + y) * size + column * tile + x] = shades[tones[from++] + edge];
          }
        }
      }
    });
}

function onBackdrop(board, { backdrop, corner }) {
  const { width, height } = backdrop;
  const image = new OffscreenCanvas(width, height);
  const pen = image.getContext("2d");
  pen.drawImage(backdrop, 0, 0);
  pen.drawImage(board.image, ...corner);
  return { image, width, height };
}

async function makePainter(view, blobs) {
  const paint = await { flat: flatPainter, digits: digitsPainter, relief: reliefPainter, skin: skinPainter }[view.kind](view, blobs);
  const load = async ({ picture, corner }) => ({ backdrop: await createImageBitmap(blobs.bytesOf(picture)), corner });
  const backdrops = await Promise.all(view.backdrops.map(load));
  return (grid) => backdrops.reduce(onBackdrop, paint(grid));
}
