// The grid of patients by tasks, and its filters, which live in the address.

const CODES = {
  ".": { kind: "right", glyph: "✓", tone: "right", text: "right" },
  F: { kind: "first", glyph: "✕", tone: "wrong", text: "first failure" },
  x: { kind: "costly", glyph: "✕", tone: "wrong", text: "cost strict success" },
  o: { kind: "harmless", glyph: "–", tone: "minor", text: "wrong, not counted in strict" },
  n: { kind: "minor", glyph: "✓", tone: "minor", text: "right, with a minor error" },
  "?": { kind: "missing", glyph: "·", tone: "", text: "no result yet" },
  h: { kind: "withheld", glyph: "…", tone: "", text: "hidden until you label it" },
};
const STATUSES = { a: "abstained", u: "unparsed", r: "refused", t: "truncated", v: "too long for the context" };
const STRICT = { success: ["right", "success"], failed: ["wrong", "failed"], open: ["", "open"], hidden: ["", "hidden"], none: ["", "n/a"] };

/** Each takes a line and the indices of its tasks in the chosen phase. */
const FAILURES = {
  failed: ["Failed strict success", (line, at) => at.some((i) => "Fx".includes(line.codes[i]))],
  first: ["First failure (in this phase)", (line, at) => at.some((i) => line.codes[i] === "F")],
  single: ["Failed by one error", (line, at) => !/[xh]/.test(line.codes) && FAILURES.first[1](line, at)],
  harmless: ["Errors that did not cost strict", (line, at) => at.some((i) => "on".includes(line.codes[i]))],
  unread: ["Abstained, unparsed, refused, truncated or too long", (line, at) => at.some((i) => line.statuses[i] in STATUSES)],
  missing: ["No result yet", (line, at) => at.some((i) => line.codes[i] === "?")],
  differ: ["Arms or runs disagree", (line, at, all) => all.some((other) => at.some((i) => disagree(line, i, other)))],
  changed: ["Changed between runs", (line, at, all) => at.some((i) => changed(line, i, all))],
  success: ["Strict success", (line) => line.strict === "success"],
};
const FILTERS = ["arm", "phase", "stratum", "failure", "find"];
const PHASES = ["workup", "diagnosis", "staging", "treatment", "toxicity", "follow_up"];
const PAGE = 200; // lines

const taskIndex = (line, id) => line.tasks.findIndex((task) => task[0] === id);

function disagree(line, index, other) {
  const pair = [line.codes[index], other.codes[taskIndex(other, line.tasks[index][0])] ?? "?"];
  return !pair.some((code) => "?h".includes(code)) && ".n".includes(pair[0]) !== ".n".includes(pair[1]);
}

/** As `carepath compare --changed`: between runs, in the arm and trials that they are compared in. */
const changed = (line, index, all) => line.lane.match && all.some((other) => other.lane.match === line.lane.match && disagree(line, index, other));

/** A line is one patient in one arm and trial of one run. */
function linesOf(patient) {
  return source.about.lanes.flatMap((lane) => {
    const row = patient.rows[lane.run];
    return row?.lanes[lane.slot] ? [{ lane, row, tasks: row.tasks, ...row.lanes[lane.slot] }] : [];
  });
}

/** The address of a view that keeps the present filters and pair of arms. */
function link(view, query, extra = {}) {
  // Choosing the arm that stands beside this one turns the pair round.
  const beside = query.get(extra.lane && extra.lane === query.get("beside") ? "lane" : "beside");
  const pairs = [...Object.entries(extra), ...FILTERS.map((key) => [key, query.get(key)]), ["beside", beside]];
  const text = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return `#${view}${text && "?"}${text}`;
}

const strataOf = (patient) => Object.entries(patient.strata).map(([key, value]) => `${key}: ${value}`);

function matching(patients, query) {
  const [arm, phase, stratum, failure, find] = FILTERS.map((key) => query.get(key));
  return [...patients.values()].flatMap((patient) => {
    if (stratum && !strataOf(patient).includes(stratum)) return [];
    if (find && !patient.id.toLowerCase().includes(find.trim().toLowerCase())) return [];
    const all = linesOf(patient);
    const lines = all.filter((line) => {
      const at = [...line.tasks.keys()].filter((i) => !phase || line.tasks[i][1] === phase);
      if (!at.length || (arm && line.lane.label !== arm)) return false;
      return !Object.hasOwn(FAILURES, failure) || FAILURES[failure][1](line, at, all);
    });
    for (const line of failure === "changed" ? lines : []) line.same = line.tasks.map((_, i) => !changed(line, i, all));
    return lines.length ? [{ patient, lines }] : [];
  });
}

/** Names in an order that agrees with each of the lists. */
function inOrder(lists) {
  const order = [];
  for (const list of lists) {
    list.forEach((name, i) => {
      if (order.includes(name)) return;
      const next = list.slice(i + 1).find((later) => order.includes(later));
      order.splice(next === undefined ? order.length : order.indexOf(next), 0, name);
    });
  }
  return order;
}

/** Gives a task's column: its group or, where its id is in several groups (one for each language, say), its id. */
function columnNamer(tasks) {
  const groups = new Map();
  for (const [id, , group] of tasks) groups.set(id, (groups.get(id) ?? new Set()).add(group));
  return ([id, , group]) => (groups.get(id).size > 1 ? id : group);
}

/** One column for each task group or, where those are many, for each phase, or else one for all. */
function columnsOf(taskLists, phase, most = 24) {
  const wanted = (task) => !phase || task[1] === phase;
  const nameOf = columnNamer(taskLists.flat());
  const keyed = (key) => {
    const lists = taskLists.map((tasks) => JSON.stringify(unique(tasks.filter(wanted).map((task) => JSON.stringify(key(task))))));
    const names = unique(unique(lists).flatMap((list) => JSON.parse(list)));
    return (names.length > most ? names : inOrder(unique(lists).map((list) => JSON.parse(list)))).map((name) => JSON.parse(name));
  };
  const phases = keyed((task) => [task[1]]);
  if (phases.every(([name]) => PHASES.includes(name))) phases.sort(([a], [b]) => PHASES.indexOf(a) - PHASES.indexOf(b));
  const groups = keyed((task) => [task[1], nameOf(task)]);
  const having = (columns, holds) => Object.assign(columns, { holds, phases: phases.flat() });
  if (phases.length > most) return having([["tasks"]], wanted);
  if (groups.length > most) return having(phases, (task, [name]) => task[1] === name);
  const columns = phases.flatMap(([name]) => groups.filter((column) => column[0] === name));
  return having(columns, (task, [name, group]) => task[1] === name && nameOf(task) === group);
}

function gridHead(columns, before, after) {
  const starts = (i) => columns[i][0] !== columns[i - 1]?.[0];
  const span = (i) => (i + 1 < columns.length && !starts(i + 1) ? 1 + span(i + 1) : 1);
  const phases = columns.map(([phase], i) => starts(i) && el("th.phase.starts", { colspan: span(i) }, el("span", words(phase))));
  const named = (names) => names.map((name) => el("th", name));
  if (columns[0].length === 1) return el("thead", el("tr", named(before), phases, named(after)));
  const tasks = columns.map(([, group], i) => el(`th.task.${starts(i) ? "starts" : ""}`, el("span", group)));
  const above = el("tr.phases", el("th", { colspan: before.length }), phases, el("th"));
  return el("thead", above, el("tr", named(before), tasks, named(after)));
}

function lineCells(line, columns, query, current = {}) {
  const cell = (index) => {
    const [task] = line.tasks[index];
    const code = CODES[line.codes[index]];
    const status = STATUSES[line.statuses[index]];
    const title = `${task}: ${code.text}${status ? ` (${status})` : ""}`;
    const href = link("case", query, { id: line.row.id, task, lane: line.lane.label });
    const chosen = task === current.task && line.lane === current.lane;
    return el(`a.cell.${code.kind}${line.same?.[index] ? ".same" : ""}`, { href, title, "aria-label": title, "aria-current": chosen && "true" }, status ? "?" : code.glyph);
  };
  const cells = columns.map((column, c) => {
    const at = [...line.tasks.keys()].filter((i) => columns.holds(line.tasks[i], column));
    return el(`td.${column[0] === columns[c - 1]?.[0] ? "" : "starts"}`, el("div", at.map(cell)));
  });
  const [tone, text] = STRICT[line.strict];
  return [cells, el("td.starts", el(`span.flag.${tone}`, text))];
}

const laneCell = (lane) => el(`td.lane.c${lane.colour % 10}`, el("i.swatch"), lane.label);
const laneHeading = () => (source.about.images.length > 1 ? "Run" : "Arm");

function filterBar(patients, query) {
  const all = [...patients.values()];
  const set = (event) => {
    const { name, value } = event.target;
    const next = new URLSearchParams(query);
    bar.querySelectorAll("[name]").forEach((input) => next.set(input.name, input.value));
    history[name === "find" && value.length > 1 ? "replaceState" : "pushState"](null, "", link("cases", next));
    fill(byId("matches"), gridOf(patients, next));
  };
  const choose = (title, name, options) => options.length > 1 && el("label", title, el("select", { name, onchange: set },
    el("option", { value: "" }, "All"),
    options.map(([value, text]) => el("option", { value, selected: value === query.get(name) }, text)),
  ));
  const same = (values) => values.map((value) => [value, value]);
  const { phases } = columnsOf(all.flatMap((patient) => patient.rows.flatMap((row) => [row.tasks])));
  const bar = el("div.filters",
    choose(laneHeading(), "arm", same(source.about.lanes.map((lane) => lane.label))),
    choose("Phase", "phase", phases.map((phase) => [phase, words(phase)])),
    choose("Stratum", "stratum", same(unique([...source.about.strata, ...all.flatMap(strataOf)]))),
    choose("Outcome", "failure", Object.entries(FAILURES).filter(([key]) => key !== "changed" || source.about.images.length > 1).map(([key, [text]]) => [key, text])),
    el("label", "Patient", el("input", { name: "find", type: "search", placeholder: "id", value: query.get("find"), oninput: set })),
  );
  return bar;
}

let linesShown = PAGE;

function gridOf(patients, query) {
  const found = matching(patients, query);
  const total = el("b", { role: "status" }, `${found.length.toLocaleString("en")} of ${count(patients.size, "patient")}`);
  if (!found.length) return [el("p.key", total), el("p.block.soft", "No patient matches these filters.")];
  let lines = 0;
  const shown = found.filter((match) => (lines += match.lines.length) - match.lines.length < linesShown);
  const all = shown.flatMap((match) => match.lines);
  const columns = columnsOf(unique(all.map((line) => line.tasks)), query.get("phase"));
  const laned = source.about.lanes.length > 1 && !query.get("arm");
  const bodies = shown.map(({ patient, lines }) => el("tbody", lines.map((line, i) => el("tr",
    !i && el("th", { rowspan: lines.length, scope: "rowgroup" }, el("a", { href: link("case", query, { id: patient.id, lane: line.lane.label }) }, patient.id)),
    laned && laneCell(line.lane),
    lineCells(line, columns, query),
  ))));
  const keys = Object.entries(CODES).filter(([code]) => all.some((line) => line.codes.includes(code))).map(([, code]) => code);
  if (all.some((line) => /[aurtv]/.test(line.statuses))) keys.push({ kind: "costly", glyph: "?", text: "no answer was given or could be read" });
  const more = () => {
    linesShown += 2 * PAGE;
    fill(byId("matches"), gridOf(patients, query));
  };
  return [
    el("p.key", total, keys.map((key) => el("span", el(`span.cell.${key.kind}`, key.glyph), key.text))),
    el("div.block.cells.scroll", el("table.grid", gridHead(columns, ["Patient", ...(laned ? [laneHeading()] : [])], ["Strict"]), bodies)),
    shown.length < found.length && el("button.more", { onclick: more }, `Show more (${count(found.length - shown.length, "patient")} left)`),
  ];
}

/** With `keepFilters`, a list that someone has open is left alone. */
async function showGrid(query, keepFilters) {
  const patients = await source.patients();
  if (keepFilters && byId("matches")) fill(byId("matches"), gridOf(patients, query));
  else fill(byId("cases"), filterBar(patients, query), el("div", { id: "matches" }, gridOf(patients, query)));
}
