const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent), isDiff = Boolean(data.old);
const rows = data.rows.map(([name, kind, section, member, source, status, oldFlash, oldRAM, flash, ram], index) => ({
  index, name, kind, section, member, source, status, old: {flash: oldFlash, ram: oldRAM}, new: {flash, ram},
  words: [name, section, member, source].join('\n').toLowerCase(),
}));

const MEMORIES = {flash: 'Flash', ram: 'RAM'};
const KINDS = {code: 'Code', constant: 'Constants', data: 'Data', zeroed: 'Zeroed', padding: 'Padding'};
const STATUSES = {grew: 'Grew', shrank: 'Shrank', added: 'Added', removed: 'Removed'};
const GROUPINGS = Object.fromEntries(Object.entries({source: 'Source', member: 'Member', section: 'Section'})
  .filter(([key]) => key === 'section' || rows.some(row => row[key])));
const distinct = key => new Set(rows.map(row => row[key]).filter(Boolean)).size;
const view = {
  memory: 'flash', area: 'size', zoomed: null, show: isDiff ? 'changed' : 'all',
  grouping: ['source', 'member'].includes(data.by) && GROUPINGS[data.by] ? data.by :
    ['member', 'source'].find(key => distinct(key) > 1) ?? 'section',
};

const numbers = new Intl.NumberFormat('en-US');
const count = n => numbers.format(n);
const signed = n => (n > 0 ? '+' : n < 0 ? '−' : '') + count(Math.abs(n));
const percent = (change, old) => old && change ? `${change > 0 ? '+' : '−'}${Math.abs(100 * change / old).toFixed(1)}%` : '';
const kibibytes = n => n >= 1 << 20 ? `${(n / (1 << 20)).toFixed(2)} MiB` : `${(n / 1024).toFixed(1)} KiB`;
const tone = change => change > 0 ? 'worse' : change < 0 ? 'better' : 'dim';
const sum = (list, of) => list.reduce((total, item) => total + of(item), 0);
const delta = (row, memory = view.memory) => row.new[memory] - row.old[memory];
const groupOf = row => row[view.grouping] || (row.kind === 'padding' ? '[padding]' : `[no ${view.grouping}]`);
const hasListing = row => isDiff && row.kind === 'code' && row.status !== 'same';
const shorten = path => path.replace(/^.+(\/[^/]+\/[^/]+)$/, '…$1');
const span = (className, ...children) => make('span', {className}, ...children);

function painted(className, colour, css = {}) {
  const element = span(className);
  Object.assign(element.style, {background: `var(--${colour})`}, css);
  return element;
}

// parts is pairs of a colour and a share of the whole.
const meter = parts => make('div', {className: 'meter'},
  ...parts.filter(([, share]) => share > 0).map(([colour, share]) => painted('', colour, {width: `${100 * Math.min(share, 1)}%`})));

function showCards() {
  const card = (title, ...children) => byId('cards').append(make('div', {className: 'card'}, make('h2', {}, title), ...children));
  const figure = (className, text, small) => make('p', {className: `figure ${className}`}, text, make('small', {}, small));
  const note = text => make('p', {className: 'dim'}, text);
  for (const [memory, title] of Object.entries(MEMORIES)) {
    const size = data.new[memory], change = isDiff ? delta(data, memory) : 0;
    if (isDiff) {
      const most = Math.max(size, data.old[memory]);
      card(title, figure(tone(change), signed(change), `bytes ${percent(change, data.old[memory])}`),
        meter([['padding', 1 - Math.abs(change) / most], [change > 0 ? 'grew' : 'shrank', Math.abs(change) / most]]),
        note(`${count(data.old[memory])} → ${count(size)}`));
    } else {
      const kinds = Object.keys(KINDS).map(kind => [kind, sum(rows, row => row.kind === kind ? row.new[memory] : 0)]).filter(([, n]) => n);
      card(title, figure('', count(size), size < 1024 ? 'bytes' : `bytes, ${kibibytes(size)}`), meter(kinds.map(([kind, n]) => [kind, n / size])),
        note(kinds.map(([kind, n]) => `${count(n)}\u00a0${KINDS[kind].toLowerCase()}`).join(' · ')));
    }
  }
  if (isDiff) {
    const counts = Object.keys(STATUSES).map(status => [status, rows.filter(row => row.status === status).length]).filter(([, n]) => n);
    const changed = sum(counts, ([, n]) => n);
    card('Symbols changed', figure('', count(changed), `of ${count(rows.length)}`), meter(counts.map(([status, n]) => [status, n / changed])),
      note(counts.map(([status, n]) => `${count(n)}\u00a0${status}`).join(' · ')));
  }
  for (const {name, limit, actual, met} of data.budgets ?? []) {
    card(`Budget for ${name}`, figure(met ? 'better' : 'worse', count(Math.abs(limit - actual)), met ? 'bytes to spare' : 'bytes over'),
      meter([met ? ['shrank', actual / limit] : ['added', 1]]), note(`${count(actual)} of ${count(limit)}`));
  }
}

function addChoice(id, key, options) {
  const buttons = Object.entries(options).map(([value, label]) => make('button', {value, onclick: () => choose(value)}, label));
  const press = () => buttons.forEach(button => { button.ariaPressed = String(button.value === view[key]); });
  function choose(value) {
    view[key] = value;
    if (key === 'grouping') view.zoomed = null;
    press();
    update();
  }
  press();
  byId(id).append(...buttons);
}

function symbolColumns() {
  const text = (title, key, width) => ({title, width, key: row => row[key], cell: row => make('span', {className: 'dim', title: row[key]}, shorten(row[key]))});
  const number = (title, key, cell = row => span(key(row) ? '' : 'dim', count(key(row)))) => ({title, width: '96px', right: true, key, cell});
  const name = {
    title: 'Symbol', width: 'minmax(200px, 3fr)', key: row => row.name.toLowerCase(),
    cell: row => make(hasListing(row) ? 'button' : 'span', {className: 'name', title: row.name, onclick: () => showListing(row)},
      painted('swatch', isDiff ? row.status : row.kind), row.name),
  };
  const places = Object.entries(GROUPINGS).reverse().map(([key, title]) => text(title, key, key === 'source' ? 'minmax(90px, 2fr)' : 'minmax(90px, 1fr)'));
  if (!isDiff) {
    const share = row => row.new[view.memory] / data.new[view.memory];
    return [name, ...places, number('Flash', row => row.new.flash), number('RAM', row => row.new.ram),
      number('Share', share, row => span('dim', `${(100 * share(row)).toFixed(2)}%`))];
  }
  const ratio = row => row.old[view.memory] ? delta(row) / row.old[view.memory] : Infinity;
  return [name, ...places, number('Old', row => row.old[view.memory]), number('New', row => row.new[view.memory]),
    number('Change', delta, row => span(tone(delta(row)), signed(delta(row)))),
    number('%', ratio, row => span('dim', ['added', 'removed'].includes(row.status) ? row.status : percent(delta(row), row.old[view.memory])))];
}

function listingColumns(side, title, className) {
  const cell = (text, extra) => pair => span(`${pair[0] !== ' ' && pair[side] ? className : ''} ${extra}`, pair[side] ? text(...pair[side]) : '');
  const spaced = text => text.replace(/^\S+ /, mnemonic => mnemonic.padEnd(8));
  return [
    {title: '', width: '56px', right: true, cell: cell((offset, size) => size ? offset.toString(16) : '', 'dim')},
    {title: '', width: '56px', right: true, cell: cell((offset, size, label) => label && `${label}:`, 'dim')},
    {title, width: 'minmax(0, 1fr)', cell: cell((offset, size, label, text) => spaced(text), '')},
  ];
}

let listings;
function showListing(row) {
  if (!hasListing(row)) return;
  listings ??= JSON.parse(byId('listings').textContent);
  byId('code-name').textContent = row.name;
  const change = delta(row, 'flash');
  byId('code-sizes').replaceChildren(`${count(row.old.flash)} → ${count(row.new.flash)} bytes `, span(tone(change), signed(change)));
  byId('tip').hidden = true;
  byId('code').showModal();
  listing.show(listings[row.index] ?? []);
}

function tileOf(row) {
  const size = Math.max(row.old[view.memory], row.new[view.memory]), change = delta(row);
  const tile = {row, name: row.name, value: view.area === 'size' ? size : Math.abs(change), colour: row.kind, strength: 1, note: count(size)};
  if (isDiff) {
    const whole = ['added', 'removed'].includes(row.status);
    tile.colour = whole ? row.status : change > 0 ? 'grew' : change < 0 ? 'shrank' : 'same';
    tile.strength = whole || !change ? 1 : Math.min(1, 0.2 + 1.3 * Math.sqrt(Math.abs(change) / size));
    tile.note = change ? signed(change) : '';
  }
  return tile;
}

function update() {
  const words = byId('filter').value.toLowerCase().split(/\s+/);
  const found = rows.filter(row => (row.old[view.memory] || row.new[view.memory]) &&
    (view.zoomed === null || groupOf(row) === view.zoomed) && words.every(word => row.words.includes(word)));
  const groups = new Map();
  for (const tile of found.map(tileOf).filter(tile => tile.value)) {
    const name = groupOf(tile.row);
    if (!groups.has(name)) groups.set(name, {name, tiles: []});
    groups.get(name).tiles.push(tile);
  }
  const total = list => isDiff ? signed(sum(list, row => delta(row))) : count(sum(list, row => row.new[view.memory]));
  for (const group of groups.values()) {
    Object.assign(group, {value: sum(group.tiles, tile => tile.value), note: total(group.tiles.map(tile => tile.row)).replace(/^0$/, '')});
  }
  treemap.show([...groups.values()]);

  const listed = found.filter(row => view.show === 'all' || (view.show === 'changed' ? delta(row) : row.status === view.show));
  table.show(isDiff ? listed : listed.sort((a, b) => b.new[view.memory] - a.new[view.memory]));
  byId('count').textContent = `${count(listed.length)} ${listed.length === 1 ? 'symbol' : 'symbols'}, ${total(listed)} bytes`;
  Object.assign(byId('zoomed'), {hidden: view.zoomed === null, textContent: `✕ ${view.zoomed}`, title: 'Show every group'});
}

function showTip(event) {
  const {group, tile} = treemap.at(event), tip = byId('tip'), row = tile?.row, memory = view.memory;
  tip.hidden = !group;
  byId('map').style.cursor = group && (view.zoomed === null || row && hasListing(row)) ? 'pointer' : '';
  if (!group) return;
  const line = (className, text) => make('p', {className}, text);
  const sizes = row && (isDiff ? `${count(row.old[memory])} → ${count(row.new[memory])} bytes ${percent(delta(row), row.old[memory])}` : `${tile.note} bytes`);
  tip.replaceChildren(...row ? [line('name', row.name), line('', sizes), line('dim', [row.section, row.member, row.source].filter(Boolean).join(' · '))] :
    [line('name', group.name), line('', `${group.note || 0} bytes`)]);
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

function zoom(name) {
  view.zoomed = name;
  update();
}

const treemap = new Treemap(byId('map'));
const table = new Table(byId('table'), 28, symbolColumns());
const listing = new Table(byId('listing'), 20, [...listingColumns(1, 'Old', 'old'), ...listingColumns(2, 'New', 'new')]);

byId('command').textContent = `zrelink ${isDiff ? 'diff' : 'size'}`;
document.title = byId('title').textContent = isDiff ? `${data.old.name} → ${data.new.name}` : data.new.name;
showCards();
addChoice('memory', 'memory', MEMORIES);
addChoice('grouping', 'grouping', GROUPINGS);
if (isDiff) {
  addChoice('area', 'area', {size: 'Area is size', change: 'Area is change'});
  addChoice('statuses', 'show', {changed: 'Changed', ...STATUSES, all: 'All'});
}
byId('legend').append(...Object.entries(isDiff ? STATUSES : KINDS).map(([colour, label]) => span('', painted('swatch', colour), label)));
byId('filter').oninput = update;
byId('zoomed').onclick = () => zoom(null);
byId('code').onclick = event => { if (event.target === byId('code')) byId('code').close(); };
Object.assign(byId('map'), {
  onpointermove: showTip,
  onpointerleave: () => { byId('tip').hidden = true; },
  onclick: event => {
    const {group, tile} = treemap.at(event);
    if (tile && hasListing(tile.row)) showListing(tile.row); else if (group) zoom(group.name);
  },
});
update();
