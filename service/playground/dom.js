// Everything that the server or the user wrote enters the page as a text node, through `element`.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

// A row is a list of cells. The row at `marked` is highlighted.
export function table(headings, rows, marked = -1) {
  const row = (tag, cells, current) => {
    return element("tr", { ariaCurrent: current ? "true" : null }, ...cells.map((cell) => element(tag, {}, cell)));
  };
  const body = rows.map((cells, place) => row("td", cells, place === marked));
  return element("div", { className: "table" }, element("table", {}, row("th", headings), ...body));
}
