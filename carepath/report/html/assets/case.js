// One patient at one task: the timeline with its cutoff, and each arm's request, reply and verdict.

/** A part that a label, a note or another reviewer's name can change. */
const live = (spec, ...children) => el(spec, { "data-live": true }, ...children);

let caseRequests = 0;

/** With `inPlace`, only what differs is replaced, so that text, focus and open slices stay. */
async function showCase(query, inPlace) {
  const mine = ++caseRequests;
  const patients = await source.patients();
  const patient = patients.get(query.get("id"));
  const records = await Promise.all(patient?.rows.map((row) => row && source.record(row)) ?? []);
  await clickEnded();
  if (mine !== caseRequests || route().view !== "case") return;
  const view = byId("case");
  // With no task named, the first failure is opened, and a label must not move on to another.
  const same = inPlace && view.dataset.query === `${query}` && view.firstChild;
  const [task, ...content] = caseOf(patients, patient, records, query, same ? view.dataset.task : query.get("task"));
  Object.assign(view.dataset, { query, task });
  if (same) patch(view, el("div", content));
  else fill(view, content);
}

async function refreshCase() {
  if (route().view === "case") await showCase(route().query, true).catch(disconnected);
}

function patch(view, fresh) {
  const pairs = (selector) => {
    const others = fresh.querySelectorAll(selector);
    return [...view.querySelectorAll(selector)].map((node, i) => [node, others[i]]);
  };
  const [parts, buttons] = [pairs("[data-live]"), pairs("[aria-pressed]")];
  if ([...parts, ...buttons].some(([, other]) => !other) || parts.length !== fresh.querySelectorAll("[data-live]").length) return fill(view, [...fresh.children]);
  for (const [node, other] of buttons) node.ariaPressed = other.ariaPressed;
  for (const [node, other] of parts) if (!node.isEqualNode(other)) node.replaceWith(other);
}

/** The id of the task that is shown, and then the view's parts. */
function caseOf(patients, patient, records, query, wanted) {
  const lines = patient ? linesOf(patient) : [];
  if (!lines.length) {
    const back = el("a", { href: "#cases" }, "See all cases");
    return ["", el("p.warning", `This report has no results for patient ${query.get("id")}. `, back)];
  }
  const line = lines.find((other) => other.lane.label === query.get("lane")) ?? lines[0];
  const index = [taskIndex(line, wanted), line.codes.search(/[Fh]/), 0].find((i) => i >= 0);
  const [id, phase] = line.tasks[index];
  const record = records[line.lane.run];
  const task = { id, phase, ...record.tasks[index] };
  const others = lines.filter((other) => other !== line);
  const beside = others.find((other) => other.lane.label === query.get("beside"));
  const graded = new Map();
  const sides = [line, ...(beside ? [beside] : others)].map((other) => sideOf(other, id, records[other.lane.run], graded));
  const excused = source.about.lanes.map((lane) => [lane, records[lane.run]?.lanes[lane.slot]?.excused]);
  return [
    id,
    caseHead(patient, record, matching(patients, query), query),
    pathOf(lines, query, { task: id, lane: line.lane }),
    el("div.case-body",
      timelineOf(record, task, line, index),
      el("div",
        questionOf(task),
        lines.length > 2 && sidePicker(lines, line, beside, query, id),
        el("div.sides", sides),
        excused.map(([lane, why]) => why != null && el("p.note", `${lane.label} does not apply to this patient: ${why}`)),
        notesOf(patient.id, task.id, records.flatMap((each) => each?.notes ?? [])),
      ),
    ),
  ];
}

function caseHead(patient, record, found, query) {
  const at = found.findIndex((match) => match.patient.id === patient.id);
  const lane = query.get("lane");
  // A chosen pair stays. Without one, so does the arm, unless the filters matched only another.
  const laneOf = ({ lines }) => (query.get("beside") || lines.some((line) => line.lane.label === lane) ? lane : lines[0].lane.label);
  const step = (match, text) => at >= 0 && match && el("a", { href: link("case", query, { id: match.patient.id, lane: laneOf(match) }) }, text);
  const copy = async (event) => {
    event.preventDefault();
    await navigator.clipboard.writeText(location.href);
    event.target.textContent = "Copied";
  };
  return el("div.case-head",
    el("h2", patient.id),
    el(`span.flag.${record.source}`, record.source),
    strataOf(patient).map((text) => el("span.flag", text)),
    live("nav",
      el("a", { href: link("cases", query) }, "All cases"),
      step(found[at - 1], "‹ Previous"),
      step(found[at + 1], "Next ›"),
      navigator.clipboard && el("a", { href: location.href, onclick: copy }, "Copy link"),
    ),
  );
}

/** Any two arms side by side, or one beside all the others. The choice lives in the address. */
function sidePicker(lines, line, beside, query, task) {
  const pick = ({ target: { name, value } }) => {
    const next = new URLSearchParams(query);
    next.set("lane", line.lane.label);
    if (name === "lane" && value === beside?.lane.label) next.set("beside", line.lane.label);
    next.set(name, value);
    location.hash = link("case", next, { id: query.get("id"), task, lane: next.get("lane") });
  };
  const options = (among, chosen) => among.map((each) => el("option", { value: each.lane.label, selected: each === chosen }, each.lane.label));
  return el("div.filters",
    el("label", "Compare", el("select", { name: "lane", onchange: pick }, options(lines, line))),
    el("label", "With", el("select", { name: "beside", onchange: pick },
      el("option", { value: "" }, "All others"),
      options(lines.filter((other) => other !== line), beside),
    )),
  );
}

function pathOf(lines, query, current) {
  const columns = columnsOf(unique(lines.map((line) => line.tasks)));
  const rows = lines.map((line) => el(`tr.${lines.length > 1 && line.lane === current.lane ? "current" : ""}`, laneCell(line.lane), lineCells(line, columns, query, current)));
  return live("div.block.cells.scroll", el("table.grid.path", gridHead(columns, [laneHeading()], ["Strict"]), el("tbody", rows)));
}

/** How much of an entry a request held. An arm may send a scan's words without its pictures, or the reverse. */
function sentOf(entry, task, parts, altered) {
  if (!entry.scan) return "sent";
  const texts = parts.filter(isText);
  const hasText = entry.text && texts.some((text) => text.includes(entry.text));
  // An entry's pictures follow its text, before the next entry's heading. A task's own prompt may put it elsewhere.
  const follows = (part, i) => isText(part) && !isText(parts[i + 1] ?? "") && part.includes(entry.text) && !part.split(entry.text).at(-1).includes("\n\n[");
  const hasPictures = texts.length < parts.length && (!hasText || task.own_prompt || parts.some(follows));
  if (altered && (hasPictures || /written report|description/.test(altered))) return altered + (hasText || !entry.text ? "" : "; text cut or not sent");
  if (!hasPictures) return entry.text ? "text sent, pictures not sent" : "not sent";
  return hasText || !entry.text ? "sent" : "pictures sent, text cut or not sent";
}

function timelineOf(record, task, line, index) {
  const { lane } = line;
  const { marks, unordered } = record.lanes[lane.slot];
  const result = marks[index];
  const { thinned } = result.record;
  const whyAbsent = (entry) => (entry.ordered_by && taskIndex(line, entry.ordered_by) >= index ? "not yet ordered" : unordered.includes(entry.id) && "not ordered");
  const request = record.calls[result.calls.at(-1)]?.messages.map((number) => record.messages[number]) ?? [];
  const parts = request.flatMap((message) => (message.role === "system" ? [] : message.parts));
  const items = record.timeline.map((entry, i) => {
    const absent = whyAbsent(entry);
    const known = !absent && task.states[i] === "k";
    const sent = known && result.evidence.includes(entry.id) ? sentOf(entry, task, parts, Object.hasOwn(result.altered, entry.id) && result.altered[entry.id]) : "not sent";
    const state = absent || (known ? result.reply != null && sent : task.states[i] === "p" ? `pending until ${entry.arrives}` : "not yet known");
    const facts = [entry.at, known && entry.arrives !== entry.at && `back ${entry.arrives}`, state, entry.cost != null && `price ${entry.cost.toLocaleString("en")}`].filter(Boolean).join(" · ");
    const text = entry.text ?? (entry.scan ? "Pictures only." : "");
    const mark = markOf(entry.id, result.explained, lane);
    const heading = el("summary",
      el("small", facts, task.needs.includes(entry.id) && el("span.needed", " · needed")),
      words(entry.kind), entry.label && `: ${entry.label}`,
      el("span.excerpt", entry.text?.slice(0, 160)),
    );
    return { known, node: el(`li.entry.${mark?.tone ?? ""}.${known ? "" : "after"}.${{ sent, "not sent": "" }[sent] ?? "partly"}`, { title: entry.id }, el("details", heading, el("div.text", text)), mark?.node) };
  });
  const nodes = (known) => items.filter((item) => item.known === known).map((item) => item.node);
  return el("section.block.timeline",
    el("h3", "Timeline"),
    el("ol", nodes(true), el("li.cutoff", `Cutoff: ${task.cutoff}`), nodes(false)),
    el("p.note", `A filled point was sent (${lane.label}), and a half-filled one in part or changed. Choose an entry to read it.`),
    thinned && el("p.note", `The scans were thinned from ${count(thinned.from, "picture")} to ${thinned.to}, to fit max_pictures.`),
  );
}

/** An answer in words: labels with their options' text. */
function inWords(labels, part) {
  const options = new Map(part.options);
  return labels.map((name) => (options.get(name) && options.get(name) !== name ? `${name}. ${options.get(name)}` : name)).join("; ") || "(none)";
}

function questionOf(task) {
  const parts = task.parts.map((part) => {
    const accepted = part.accept.flat();
    const options = part.options.map(([name, text]) => {
      const flag = part.gold.includes(name) ? "gold" : accepted.includes(name) && "accepted";
      return el(`li.${flag ? "gold" : ""}`, el("b", name), text !== name && text, flag && el("em", flag));
    });
    if (!options.length) {
      options.push(el("li.gold", part.gold, el("em", "gold")), accepted.map((text) => el("li.gold", text, el("em", "accepted"))));
    }
    const short = part.options.every(([name, text]) => name.length + text.length < 16);
    return [
      part.name && el("h4", part.name, !part.decides && " (does not decide)"),
      el(`ul.options.${short ? "short" : ""}`, options),
      !part.gold.length && el("p.note", "Gold: none of these."),
    ];
  });
  const role = task.role === "none" ? "not counted in strict success" : `counts as ${task.role}`;
  return el("section.block.question",
    el("h3", task.id, el("span.soft", ` · ${words(task.phase)} · ${role}`)),
    el("div.text", task.question),
    parts,
  );
}

/** `graded` has the sides so far whose criteria are shown, so that a reply which arms share is labelled once. */
function sideOf(line, taskId, record, graded) {
  const index = taskIndex(line, taskId);
  if (index < 0) return null;
  const { lane } = line;
  const task = { id: taskId, ...record.tasks[index] };
  const result = record.lanes[lane.slot].marks[index];
  const code = CODES[line.codes[index]];
  const calls = result.calls.map((number) => record.calls[number]);
  const last = result.reply != null ? calls.pop() : null;
  const answers = result.answers.map(({ given, right, offered }, i) => [el(`p.given.${right ? "right" : "wrong"}`,
    task.parts[i].name && el("span.soft", `${task.parts[i].name}: `),
    given ? inWords(given, task.parts[i]) : `No answer (${result.status === "ok" ? "unparsed" : result.status})`,
  ), offered && el("p.note.offered", offered)]);
  const key = JSON.stringify([lane.run, result.reply_of, result.verdicts]);
  const twin = graded.get(key);
  if (!twin) graded.set(key, lane.label);
  return el(`section.block.side.c${lane.colour % 10}`,
    live("div",
      el("header", el("h3", lane.label), el(`span.flag.${code.tone}`, code.text)),
      result.missing && el("p.note", sentence(result.missing)),
    ),
    result.reply != null && [
      answers.length > 0 && [el("h4", "Answer read"), answers],
      el("h4", "Raw reply", result.status in { truncated: 1, refused: 1, abstained: 1 } && ` (${result.status})`),
      el("div.raw.text.reply", result.reply),
      last?.reasoning && folded("Reasoning", () => el("div.raw.text", last.reasoning)),
      result.explained && explanationOf(result.explained, record, lane),
      twin ? el("p.note.shared", `The same reply as in ${twin}, whose verdicts and labels hold here too.`) : criteriaOf(line.row.id, task, lane, result, record),
    ],
    last && [el("h4", "Sent"), requestOf(last, record, lane), el("p.note", costOf(last))],
    calls.map((call) => folded(`Call: ${call.step}`, () => [requestOf(call, record, lane), messageOf({ role: "reply", parts: [call.reply], tool_calls: call.tool_calls }, lane)])),
    Object.keys(result.record).length > 0 && folded("What the arm recorded", () => asJson(result.record)),
  );
}

const asJson = (value) => el("div.raw.text", JSON.stringify(value, null, 1));

function costOf(call) {
  const [input, output] = call.tokens.map((number) => number.toLocaleString("en"));
  return `${call.seconds.toFixed(1)} s` + (call.tokens.some(Boolean) ? ` · ${input} tokens in, ${output} out` : "");
}

function requestOf(call, record, lane) {
  const earlier = call.messages.map((number) => record.messages[number]);
  const last = earlier.pop();
  const kinds = earlier.flatMap((message) => message.parts).filter((part) => !isText(part)).map(kindOf);
  const media = unique(kinds).map((kind) => count(kinds.filter((other) => other === kind).length, kind === "image" ? "picture" : kind));
  const title = count(earlier.length, "earlier message") + (media.length ? `, with ${media.join(" and ")}` : "");
  return [
    earlier.length > 0 && folded(title, () => earlier.map((message) => messageOf(message, lane))),
    messageOf(last, lane),
    Object.keys(call.options).length > 0 && folded("Tools, schema and settings", () => asJson(call.options)),
  ];
}

function messageOf(message, lane) {
  const addressOf = (name) => source.about.images[lane.run] + encodeURIComponent(name);
  return el("div.message",
    el("small", message.role),
    messageParts(message.parts.filter(Boolean), "div.raw.text", addressOf),
    message.tool_calls?.map((call) => el("div.raw.text", `${call.name}(${call.arguments})`)),
  );
}
