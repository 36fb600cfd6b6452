// Gives each node, largest first, a rectangle whose area is its value. Rows are added
// along the shorter side for as long as that makes their tiles squarer.
function squarify(nodes, x, y, w, h) {
  let left = nodes.reduce((sum, node) => sum + node.value, 0);
  for (let first = 0; first < nodes.length;) {
    const side = Math.min(w, h), scale = w * h / left;
    let end = first, sum = 0, best = Infinity;
    for (; end < nodes.length; end++) {
      const thickness = (sum + nodes[end].value) * scale / side;
      const worst = Math.max(nodes[first].value * scale / thickness ** 2, thickness ** 2 / (nodes[end].value * scale));
      if (worst > best) break;
      best = worst;
      sum += nodes[end].value;
    }
    const thickness = sum * scale / side || 0, upright = w >= h;
    let along = 0;
    for (const node of nodes.slice(first, end)) {
      const length = side * node.value / sum;
      Object.assign(node, upright ? {x, y: y + along, w: thickness, h: length} : {x: x + along, y, w: length, h: thickness});
      along += length;
    }
    if (upright) { x += thickness; w -= thickness; } else { y += thickness; h -= thickness; }
    [first, left] = [end, left - sum];
  }
}

// Draws groups of tiles on a canvas, which stays quick where elements would not.
// A node has a name, a value and a note; a group has tiles, and a tile a colour and a strength.
class Treemap {
  static HEADER = 20;

  constructor(canvas) {
    this.canvas = canvas;
    this.groups = [];
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
  }

  show(groups) {
    const largestFirst = (a, b) => b.value - a.value;
    this.groups = groups.sort(largestFirst);
    for (const group of groups) group.tiles.sort(largestFirst);
    this.draw();
  }

  draw() {
    const {canvas} = this, {clientWidth: width, clientHeight: height} = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = this.pen = canvas.getContext('2d'), style = getComputedStyle(canvas), colours = {};
    this.colour = name => colours[name] ??= style.getPropertyValue(`--${name}`);
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (!this.groups.length) this.label('Nothing to show', {x: 0, y: 0, w: width}, 18, '13px', 'dim');
    squarify(this.groups, 0, 0, width, height);
    for (const group of this.groups) {
      const gap = Math.min(2, group.w / 8, group.h / 8), header = group.w > 56 && group.h > 44 ? Treemap.HEADER : 0;
      squarify(group.tiles, group.x + gap, group.y + gap + header, group.w - 2 * gap, group.h - 2 * gap - header);
      if (header) {
        const name = group.w < 7 * group.name.length ? group.name.replace(/.*\//, '') : group.name;
        const used = this.label(name, {...group, x: group.x - 2}, 16, '600 12px', 'ink') + 4;
        if (group.w - used > 8 * group.note.length + 10) this.label(group.note, {x: group.x + used, y: group.y, w: group.w - used}, 16, '12px', 'dim');
      }
      group.tiles.forEach(tile => this.drawTile(tile));
    }
  }

  drawTile(tile) {
    const {pen} = this, gap = tile.w > 3 && tile.h > 3 ? 1 : 0;
    for (const [colour, alpha] of tile.strength < 1 ? [['same', 1], [tile.colour, tile.strength]] : [[tile.colour, 1]]) {
      [pen.fillStyle, pen.globalAlpha] = [this.colour(colour), alpha];
      pen.fillRect(tile.x, tile.y, tile.w - gap, tile.h - gap);
    }
    pen.globalAlpha = 1;
    if (tile.w > 44 && tile.h > 19) this.label(tile.name, tile, 14, '11px', 'ink');
    if (tile.w > 44 && tile.h > 34) this.label(tile.note, tile, 28, '600 11px', 'ink');
  }

  // Writes as much of a text as fits, and returns its width.
  label(text, box, baseline, font, colour) {
    const {pen} = this, room = box.w - 10;
    [pen.font, pen.fillStyle] = [`${font} system-ui, sans-serif`, this.colour(colour)];
    let shown = text;
    for (let length = Math.min(text.length, Math.floor(room / 4)); length > 0 && pen.measureText(shown).width > room; length--) {
      shown = text.slice(0, length - 1) + '…';
    }
    pen.fillText(shown, box.x + 5, box.y + baseline);
    return pen.measureText(shown).width;
  }

  // The group and the tile under a pointer. Either may be missing.
  at({offsetX: x, offsetY: y}) {
    const holds = node => x >= node.x && x < node.x + node.w && y >= node.y && y < node.y + node.h;
    const group = this.groups.find(holds);
    return {group, tile: group?.tiles.find(holds)};
  }
}
