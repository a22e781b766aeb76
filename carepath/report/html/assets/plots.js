// Plots, drawn by plotly.js, which is unpacked only when one comes into view.

let plotly;
function plotting() {
  plotly ??= inflate(blocks("plotly")[0].textContent).blob().then((code) => new Promise((resolve, reject) => {
    const src = URL.createObjectURL(new Blob([code], { type: "text/javascript;charset=utf-8" }));
    document.head.append(el("script", { src, onload: () => resolve(window.Plotly), onerror: reject }));
  }));
  return plotly;
}

const PAPER = { ink: "#1c2226", soft: "#5d666d", line: "#e0e1dd", card: "#ffffff" };
const SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star", "triangle-left", "hexagon", "hourglass"];

function screenTheme() {
  const style = getComputedStyle(document.body);
  return Object.fromEntries(Object.keys(PAPER).map((key) => [key, style.getPropertyValue(`--${key}`).trim()]));
}

function laneColour(number) {
  const probe = document.body.appendChild(el(`i.c${number % 10}`));
  const colour = getComputedStyle(probe).getPropertyValue("--lane").trim();
  probe.remove();
  return colour;
}

/** Plotly reads tags and %{templates} in labels, so names are escaped. Long ones are wrapped. */
function label(text, width = 60) {
  const lines = [""];
  for (const piece of String(text).match(/[\u2e80-\uffff]|[^\s_+/\u2e80-\uffff-]{1,24}[\s_+/-]*|[\s_+/-]+/gu) ?? []) {
    const length = (lines.at(-1) + piece.trimEnd()).replace(/[\u2e80-\uffff]/g, "xx").length;
    if (lines.at(-1) && length > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  const escapes = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;" };
  return lines.map((line) => line.trim().replace(/[&<>{]/g, (c) => escapes[c])).join("<br>");
}

const scaled = (value) => (value == null ? null : 100 * value);
const ticks = (names, width) => ({ tickvals: names.map((_, i) => i), ticktext: names.map((name) => label(name, width)), showgrid: false });
const rowAxis = (names, width) => ({ ...ticks(names, Math.max(14, width / 22)), range: [names.length - 0.5, -0.5] });
const rowHeight = (names, width) => 16 + 14 * Math.max(...names.map((name) => label(name, Math.max(14, width / 22)).split("<br>").length));
const SHARE = { range: [-3, 103], ticksuffix: "%", dtick: 25 };

/** What traces of estimates share. `axis` is the one that carries the values. */
function estimates(series, axis, theme) {
  const color = series.colour == null ? theme.soft : laneColour(series.colour);
  const points = series.points;
  const arm = (end) => points.map((p) => (p?.[end] == null ? null : Math.abs(scaled(p[end] - p.value))));
  return {
    name: label(series.name, 36),
    legendgroup: series.name,
    mode: "markers",
    cliponaxis: false,
    [axis]: points.map((p) => scaled(p?.value)),
    [`error_${axis}`]: { array: arm("high"), arrayminus: arm("low"), color, thickness: 1.2, width: 0 },
    marker: { color, size: 9, line: { color, width: series.symbol?.endsWith("open") ? 2 : 0 }, symbol: series.symbol ?? SYMBOLS[(series.colour ?? 0) % SYMBOLS.length] },
    line: { color, width: 2 },
    hovertext: points.map((p) => (p ? `${label(series.name)}: ${p.text}` : "")),
    hoverinfo: "text",
  };
}

const crowded = (names, width) => 7 * Math.min(16, Math.max(...names.map((name) => name.length))) > (width - 70) / names.length;
const across = (panels, width) => Math.max(1, Math.min(4, panels.length, Math.floor(width / 230)));
const lineCount = (html) => html.split("<br>").length;
const dodge = (index, number, room) => (number > 1 ? room * (index / (number - 1) - 0.5) : 0);

const pointsOf = (panels) => panels.flatMap((panel) => panel.series).flatMap((series) => series.points).filter(Boolean);

/** Each draws one panel. Scales are those of `all` the panels, so that they can be compared. */
const KINDS = {
  /** Shares along the phases of the path. */
  lines: (spec, theme, width, all) => ({
    data: spec.series.map((series, s) => ({
      ...estimates(series, "y", theme),
      mode: "lines+markers",
      x: spec.steps.map((_, i) => i + dodge(s, spec.series.length, Math.min(0.3, 0.06 * spec.series.length))),
    })),
    // Plotly makes no room beside the last label, and slants crowded ones towards that side.
    x: { ...ticks(spec.steps, 16), range: [-0.5, spec.steps.length - 0.5], tickangle: crowded(spec.steps, width / across(all, width)) ? -40 : 0 },
    y: SHARE,
    height: all[1] ? 160 : 240,
  }),

  /** Estimates in rows. Differences make it a forest plot; otherwise a row's points are joined. */
  rows(spec, theme, width, all) {
    const forest = pointsOf(all).some((point) => point.unit === "points");
    const data = spec.series.flatMap((series) => [
      { ...estimates({ ...series, points: [null] }, "x", theme), y: [null] },
      ...series.points.map((point, y) => ({ ...estimates({ ...series, symbol: series.symbol ?? "circle", colour: spec.colours[y], points: [point] }, "x", theme), y: [y], showlegend: false })),
    ]);
    const spans = spec.rows.map((_, y) => spec.series.flatMap((series) => scaled(series.points[y]?.value) ?? []));
    const joint = (xs, y) => ({ type: "line", layer: "between", line: { color: theme.line, width: 7 }, x0: Math.min(...xs), x1: Math.max(...xs), y0: y, y1: y });
    const shapes = forest ? [] : spans.flatMap((xs, y) => (xs.length ? joint(xs, y) : []));
    const ends = pointsOf(all).flatMap((p) => [p.low ?? p.value, p.high ?? p.value]);
    const reach = 108 * Math.max(0.05, ...ends.map(Math.abs));
    const x = forest ? { title: "Percentage points, with 95% interval widened for the number of contrasts", range: [-reach, reach], zeroline: true, zerolinecolor: theme.soft } : SHARE;
    const height = Math.max(forest || all[1] ? 50 : 240, (rowHeight(spec.rows, width) - (all[1] ? 8 : 0)) * spec.rows.length);
    return { data, shapes, x, y: rowAxis(spec.rows, width), height };
  },

  /** Two shares back to back, in each row. */
  opposed(spec, theme, width) {
    const data = spec.series.map(({ name, points, colour }, side) => ({
      type: "bar", orientation: "h", name, width: 0.6, hoverinfo: "skip", textposition: "outside", cliponaxis: false,
      x: points.map((p) => (side ? 1 : -1) * (scaled(p?.value) || 1e-6)),
      y: [...spec.rows.keys()],
      text: points.map((p) => p?.text ?? ""),
      marker: { color: laneColour(colour) + (side ? "66" : "") },
    }));
    const reach = 150 * Math.max(0.05, ...spec.series.flatMap((side) => side.points.map((p) => p?.value ?? 0)));
    const x = { range: [-reach, reach], showticklabels: false, showgrid: false, zeroline: true, zerolinecolor: theme.soft };
    return { data, x, y: rowAxis(spec.rows, width), barmode: "overlay", height: 42 * spec.rows.length };
  },

  /** A matrix of shares from 0 to 1, each cell with its own text. */
  matrix(spec, theme, width) {
    const annotations = spec.text.flatMap((row, y) => row.map((text, x) => ({
      x, y, text: text.split("\n").map((line) => label(line)).join("<br>"), showarrow: false,
      font: { size: width < 420 ? 11 : 12, color: spec.shares[y][x] > 0.6 ? "#ffffff" : spec.shares[y][x] == null ? theme.soft : PAPER.ink },
    })));
    const heat = { type: "heatmap", z: spec.shares, zmin: 0, zmax: 1, xgap: 3, ygap: 3, showscale: false, hoverinfo: "skip", colorscale: [[0, "#f1f5f7"], [0.6, "#6ba3bf"], [1, "#174f69"]] };
    const x = { ...ticks(spec.columns, Math.max(6, width / (spec.columns.length + 1) / 7)), title: spec.axis };
    const y = { ...rowAxis(spec.rows, width * 0.6), title: spec.side };
    return { data: [heat], annotations, x, y, height: Math.max(42, rowHeight(spec.rows, width * 0.6)) * spec.rows.length };
  },

  /** A share against what it took. */
  scatter(spec, theme, width, all) {
    const xs = spec.amounts;
    const [least, most] = [Math.min, Math.max].map((end) => end(...all.flatMap((panel) => panel.amounts)));
    const log = least > 0 && most / least > 30;
    const places = spec.series.map((series, s) => `${xs[s]} ${series.points[0]?.value}`);
    const trace = (series, s) => {
      const made = { ...estimates(series, "y", theme), x: [xs[s]] };
      // A point that later ones would cover shows as a ring around them.
      made.marker.size += 6 * Math.min(4, places.slice(s + 1).filter((place) => place === places[s]).length);
      return made;
    };
    return {
      data: spec.series.map(trace),
      x: { title: spec.axis, ...(log ? { type: "log", dtick: all[1] ? 1 : "D2", minorloglabels: "complete", range: [least / 1.4, most * 1.4].map(Math.log10) } : { range: [0, 1.1 * most || 1] }) },
      y: { ...SHARE, title: spec.side },
      height: all[1] ? 160 : 250,
    };
  },

  /** Shares against shares, each line in the band of its intervals. A lone point keeps its bar. */
  curves(spec, theme, width, all) {
    const traces = spec.series.map((series, s) => {
      const line = { ...estimates(series, "y", theme), mode: "lines+markers", x: spec.places[s].map(scaled) };
      if (line.x.length < 2) return [line];
      const edge = (end) => series.points.map((p) => scaled(p[end] ?? p.value));
      const band = { x: [...line.x, ...[...line.x].reverse()], y: [...edge("high"), ...edge("low").reverse()], mode: "none", fill: "toself", fillcolor: line.line.color, opacity: 0.28 / Math.max(2, spec.series.length), hoverinfo: "skip", showlegend: false, legendgroup: series.name };
      return [band, { ...line, error_y: { visible: false }, marker: { ...line.marker, size: 6 } }];
    });
    const [y0, y1] = (spec.guide ?? []).map(scaled);
    const shapes = spec.guide ? [{ type: "line", x0: 0, x1: 100, y0, y1, line: { color: theme.soft, width: 1, dash: "dash" } }] : [];
    return { data: traces.flat(), shapes, x: { ...SHARE, title: spec.axis }, y: { ...SHARE, title: spec.side }, height: all[1] ? 180 : 270 };
  },
};

/** About how far an axis's labels reach from it, in pixels. */
function reachOf(axis, upright) {
  const labels = axis.ticktext ?? ["100%"];
  const widest = 6.8 * Math.max(...labels.flatMap((text) => text.split("<br>")).map((line) => line.replace(/&.*?;/g, "x").replace(/[\u2e80-\uffff]/g, "xx").length));
  return 12 + (upright ? widest : (axis.tickangle ? 0.65 * widest : 0) + 15 * Math.max(...labels.map(lineCount)));
}

/** The panels in a grid under one legend, with room kept above and below for a caption. */
function figureOf(spec, theme, width, above = 0, below = 0) {
  const panels = spec.panels.map((panel) => KINDS[spec.kind](panel, theme, width, spec.panels));
  const { data: _, shapes: __, x, y, height, ...rest } = panels[0];
  const columns = across(panels, width);
  const rows = Math.ceil(panels.length / columns);
  const left = reachOf(y, true) + (y.title ? 24 : 0);
  const headings = spec.panels.map(({ name }) => label(name, (width - left) / columns / 8.2));
  const heading = panels[1] ? 8 + 15 * Math.max(...headings.map(lineCount)) : 0;
  const gap = heading + reachOf(x, false);
  const inner = rows * height + (rows - 1) * gap;
  const title = x.title && label(x.title, (width - left) / 6.5);

  const names = new Set();
  const layout = { annotations: [], ...rest, shapes: [] };
  const note = (text, place) => layout.annotations.push({ text, showarrow: false, xref: "paper", yref: "paper", ...place });
  const axis = ({ title, ...given }) => ({ automargin: true, fixedrange: true, zeroline: false, gridcolor: theme.line, ticklabelstandoff: 5, ...given });
  const data = panels.flatMap((panel, at) => {
    const [id, column] = [at ? at + 1 : "", at % columns];
    const space = 34 / (width - left);
    const start = (column * (1 + space)) / columns;
    const top = 1 - (Math.floor(at / columns) * (height + gap)) / inner;
    layout[`xaxis${id}`] = { ...axis(x), anchor: `y${id}`, domain: [start, Math.min(1, start + (1 + space) / columns - space)], ...(columns > 1 && x.dtick === 25 && { dtick: 50 }) };
    layout[`yaxis${id}`] = { ...axis(y), anchor: `x${id}`, domain: [Math.max(0, top - height / inner), top], showticklabels: !column };
    if (y.title && !column) layout[`yaxis${id}`].title = { text: label(y.title, Math.max(24, height / 6)), font: { size: 12, color: theme.soft }, standoff: 8 };
    if (heading) note(headings[at], { x: start, y: top, xanchor: "left", yanchor: "bottom", align: "left" });
    layout.shapes.push(...(panel.shapes ?? []).map((shape) => ({ ...shape, xref: `x${id}`, yref: `y${id}` })));
    return panel.data.map((trace) => {
      const showlegend = Boolean(trace.name) && trace.showlegend !== false && !names.has(trace.name);
      if (showlegend) names.add(trace.name);
      return { ...trace, showlegend, xaxis: `x${id}`, yaxis: `y${id}` };
    });
  });
  if (title) note(title, { x: 0.5, y: 0, yanchor: "top", yshift: -reachOf(x, false), font: { color: theme.soft } });

  const showlegend = names.size > 1;
  const perLine = Math.max(1, Math.floor((width - left - 20) / (50 + 7 * Math.min(36, Math.max(0, ...[...names].map((name) => name.length))))));
  const legend = showlegend ? 8 + (6 + 15 * Math.max(...[...names].map(lineCount))) * Math.ceil(names.size / perLine) : 0;
  const margin = { l: left, r: 20, t: above + legend + heading + 8, b: reachOf(x, false) + (title ? 6 + 15 * lineCount(title) : 0) + below };
  const whole = inner + margin.t + margin.b;
  Object.assign(layout, {
    width, height: whole, margin, showlegend, dragmode: false, paper_bgcolor: theme.card, plot_bgcolor: theme.card, hovermode: "closest",
    font: { family: getComputedStyle(document.body).fontFamily.replaceAll('"', "'"), size: 12, color: theme.ink },
    legend: { orientation: "h", x: 0, yanchor: "bottom", y: 1 + (heading + 6) / inner, maxheight: 2000, tracegroupgap: 0 },
  });
  return { data, layout };
}

async function drawPlot(node) {
  const Plotly = await plotting();
  if (!node.clientWidth) return;
  const { data, layout } = figureOf(JSON.parse(node.dataset.plot), screenTheme(), node.clientWidth);
  node.dataset.width = node.clientWidth;
  await Plotly.react(node, data, layout, { displayModeBar: false });
}

/** On white, under its title and above what its marks mean and what kind of result it is. */
async function plotAsSvg(node) {
  const spec = JSON.parse(node.dataset.plot);
  const width = spec.panels[1] ? 960 : 720;
  const head = `<b>${label(spec.title, width / 9)}</b><br>${label(spec.subject, width / 8)}`;
  const foot = label(spec.caveat, width / 7);
  const figure = figureOf(spec, PAPER, width, 14 + 18 * lineCount(head), 14 + 15 * lineCount(foot));
  const { layout } = figure;
  const caption = { showarrow: false, xref: "paper", yref: "paper", align: "left", x: 0, xanchor: "left", xshift: 8 - layout.margin.l };
  layout.annotations.push(
    { ...caption, text: head, y: 1, yanchor: "top", yshift: layout.margin.t - 6, font: { size: 13 } },
    { ...caption, text: foot, y: 0, yanchor: "bottom", yshift: 6 - layout.margin.b, font: { size: 11, color: PAPER.soft } },
  );
  const address = await (await plotting()).toImage(figure, { format: "svg", width: layout.width, height: layout.height });
  return decodeURIComponent(address.slice(address.indexOf(",") + 1));
}

const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting && target.dataset.width !== `${target.clientWidth}`) drawPlot(target);
  }
}, { rootMargin: "600px" });

const plotNodes = () => document.querySelectorAll("[data-plot]");

/** Draw each chosen plot as it nears the window, and again whenever its width has changed. */
function watchPlots() {
  for (const menu of document.querySelectorAll(".choice select")) {
    for (const figure of menu.closest(".plots").querySelectorAll("[data-choice]")) {
      figure.hidden = figure.dataset.choice !== menu.value;
    }
  }
  inView.disconnect();
  plotNodes().forEach((node) => inView.observe(node));
}
