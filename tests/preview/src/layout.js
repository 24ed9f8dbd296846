// Places panels on the 24-column grid, with rows and repeats.
export const COLUMNS = 24;
export const GAP = 8;
const CELL_HEIGHT = 30;

export const gridPos = (panel) => ({ x: 0, y: 0, w: 6, h: 3, ...panel.gridPos });
export const overlaps = (a, b) => a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;
const inReadingOrder = (panels) => panels.toSorted((a, b) => gridPos(a).y - gridPos(b).y || gridPos(a).x - gridPos(b).x);

function splitAtRows(dashboard) {
  const sections = [{ panels: [] }];
  for (const panel of inReadingOrder(dashboard.panels)) {
    if (panel.type === 'row') sections.push({ row: panel, panels: panel.collapsed ? inReadingOrder(panel.panels ?? []) : [] });
    else sections.at(-1).panels.push(panel);
  }
  return sections;
}

/** Each panel rises until it meets one placed before it. A repeated panel moves as one block. */
function place(panels, scope, width) {
  const columnWidth = (width + GAP) / COLUMNS;
  const rowHeight = CELL_HEIGHT + GAP;
  const blocks = [];
  const cells = panels.flatMap((panel) => {
    const scopes = scope.repeat(panel.repeat);
    const across = panel.repeat && panel.repeatDirection !== 'v';
    const perLine = across ? Math.min(scopes.length, panel.maxPerRow || 4) : 1;
    const { h } = gridPos(panel);
    const w = across ? COLUMNS : Math.min(gridPos(panel).w, COLUMNS);
    const x = Math.max(0, Math.min(gridPos(panel).x, COLUMNS - w));
    const y = Math.max(0, ...blocks.filter((other) => other.x < x + w && x < other.x + other.w).map((other) => other.bottom));
    blocks.push({ x, w, bottom: y + h * Math.ceil(scopes.length / perLine) });
    return scopes.map((repeated, index) => ({
      panel,
      scope: repeated.forPanel(panel),
      box: {
        left: Math.round((x + ((index % perLine) * w) / perLine) * columnWidth),
        top: (y + Math.floor(index / perLine) * h) * rowHeight,
        width: Math.round((w / perLine) * columnWidth - GAP),
        height: h * rowHeight - GAP,
      },
    }));
  });
  return { cells, height: Math.max(0, ...blocks.map((block) => block.bottom)) * rowHeight };
}

export function layOut(dashboard, scope, width, folded) {
  return splitAtRows(dashboard).flatMap(({ row, panels }) =>
    scope.repeat(row?.repeat).map((repeated) => ({
      row: row && { title: repeated.interpolate(row.title, {}, 'text'), collapsed: row.collapsed },
      ...place(folded && row?.collapsed ? [] : panels, repeated, width),
    })),
  );
}
