// This module draws the call graph, in columns by distance from root.

import { h, svg } from "./dom.js";

const HEIGHT = 44, ROW = 60, GAP = 84, MARGIN = 28, LETTER = 8, LONGEST = 36;

export function graph({ nodes, edges }) {
  const boxes = new Map(nodes.map((node) => [node.id, { ...node }]));
  const columns = inColumns(boxes, edges, nodes[0].id);
  const rows = Math.max(...columns.map((column) => column.length));
  let x = MARGIN;
  for (const column of columns) {
    const letters = Math.max(8, ...column.map((box) => Math.max(short(box.name).length, box.remarks.length)));
    const width = letters * LETTER + 36;
    column.forEach((box, row) => Object.assign(box, { x, width, y: MARGIN + (row + (rows - column.length) / 2) * ROW }));
    x += width + GAP;
  }
  const extent = { width: x - GAP + 2 * MARGIN, height: (rows - 1) * ROW + HEIGHT + 2 * MARGIN };
  const tip = { id: "tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
  const drawing = svg(
    "svg",
    { ...extent, role: "img", "aria-label": "Call graph" },
    svg("marker", tip, svg("path", { d: "M0 0 8 4 0 8z" })),
    edges.map((edge) => arrow(boxes.get(edge.from), boxes.get(edge.to), edge.kind)),
    [...boxes.values()].map(box),
  );
  const key = ["instruction", "code", "tool"].map((kind) => h(`span.${kind}`, kind));
  return h("section.card.graph", h("div", drawing), h("footer", key));
}

function inColumns(boxes, edges, root) {
  const from = Map.groupBy(edges, (edge) => edge.from);
  const seen = new Set([root]);
  const columns = [];
  for (let ids = [root]; ids.length; ) {
    columns.push(ids.map((id) => boxes.get(id)));
    ids = ids.flatMap((id) => from.get(id) ?? []).map((edge) => edge.to).filter((id) => !seen.has(id) && seen.add(id));
  }
  return columns;
}

const short = (name) => (name.length > LONGEST ? `${name.slice(0, LONGEST - 1)}…` : name);

function box({ name, kind, remarks, x, y, width }) {
  const middle = x + width / 2;
  return svg(
    `g.${kind}`,
    svg("rect", { x, y, width, height: HEIGHT, rx: kind === "tool" ? HEIGHT / 2 : 9 }),
    svg("text", { x: middle, y: y + (remarks ? 19 : 27) }, short(name)),
    remarks && svg("text.remark", { x: middle, y: y + 34 }, remarks),
  );
}

function arrow(from, to, kind) {
  const [x1, y1, y2] = [from.x + from.width, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const right = to.x + to.width;
  let d = `M${x1} ${y1}C${x1 + GAP / 2} ${y1} ${to.x - GAP / 2} ${y2} ${to.x - 2} ${y2}`;
  if (to === from) d = `M${x1 - 16} ${from.y}c8 -26 -40 -26 -32 -2`;
  else if (to.x === from.x) d = `M${x1} ${y1 + 8}C${x1 + 40} ${y1 + 8} ${x1 + 40} ${y2 - 8} ${right + 2} ${y2 - 8}`;
  else if (to.x < from.x) d = `M${from.x} ${y1 + 12}C${from.x - 40} ${y1 + 40} ${right + 40} ${y2 + 40} ${right + 2} ${y2 + 12}`;
  const label = kind !== "use" && to.x > from.x && svg("text.remark", { x: (x1 + to.x) / 2, y: (y1 + y2) / 2 - 6 }, kind);
  return svg(`g.edge.${kind}`, svg("path", { d, "marker-end": "url(#tip)" }), label);
}
