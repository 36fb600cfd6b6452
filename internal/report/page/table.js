// Makes an element. Strings among the children become text, never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A table that has elements only for the rows in view. A column has a title, a width,
// a cell function and perhaps a key to sort by.
class Table {
  constructor(element, rowHeight, columns) {
    Object.assign(this, {element, rowHeight, columns, rows: []});
    element.style.setProperty('--row', `${rowHeight}px`);
    element.style.setProperty('--columns', columns.map(column => column.width).join(' '));
    this.headers = columns.map(column => make(column.key ? 'button' : 'span', {
      role: 'columnheader', className: column.right ? 'right' : '', onclick: column.key && (() => this.sortBy(column)),
    }, column.title));
    this.body = make('div', {className: 'body', role: 'rowgroup'});
    element.replaceChildren(make('div', {className: 'head', role: 'row'}, ...this.headers), this.body);
    element.onscroll = () => this.draw();
  }

  sortBy(column) {
    this.descending = this.sorted === column ? !this.descending : Boolean(column.right);
    this.sorted = column;
    this.columns.forEach((other, i) => {
      this.headers[i].ariaSort = other !== column ? null : this.descending ? 'descending' : 'ascending';
    });
    this.show(this.rows);
  }

  show(rows) {
    if (this.sorted) {
      const {key} = this.sorted, sign = this.descending ? -1 : 1;
      rows = rows.map(row => [key(row), row]).sort(([a], [b]) => sign * ((a > b) - (a < b))).map(([, row]) => row);
    }
    [this.rows, this.first] = [rows, -1];
    this.element.ariaRowCount = rows.length + 1;
    this.body.style.height = `${rows.length * this.rowHeight}px`;
    this.element.scrollTop = 0;
    this.draw();
  }

  draw() {
    const margin = 20, top = Math.floor(this.element.scrollTop / this.rowHeight / margin) * margin;
    const first = Math.max(0, top - margin), end = top + 2 * margin + Math.ceil(screen.height / this.rowHeight) + 60;
    if (first === this.first) return;
    this.first = first;
    this.body.style.paddingTop = `${first * this.rowHeight}px`;
    this.body.replaceChildren(...this.rows.slice(first, end).map(row => make('div', {role: 'row'}, ...this.columns.map(column => {
      const cell = column.cell(row);
      if (cell.tagName !== 'BUTTON') cell.role = 'cell';
      cell.classList.toggle('right', Boolean(column.right));
      return cell;
    }))));
  }
}
