// What `carepath explain` found of one answer: marks on the timeline, and the changed requests.

const CAUSES = {
  carried: "Carried from an earlier wrong answer.",
  not_shown: "Evidence that it needed was not shown.",
  perception: "The model could not read a scan.",
  distraction: "Some evidence misled the model.",
  unstable: "The answer changes by itself, so it is given no other cause.",
  unexplained: "No change that was tried made it right.",
};
const CHANGES = {
  again: () => "The same request again",
  gold: (names) => `With the gold answer to ${names}`,
  shown: (names) => `With ${names} shown`,
  lesion: (names) => `With the slices of ${names} that hold the lesion`,
  reports: (names) => `With the written report in place of ${names}`,
  removed: (names) => `Without ${names}`,
  slices: (names) => `Without the marked pictures of ${names}`,
};
const CURES = { shown: "Right once shown", lesion: "Right with the lesion's slices", reports: "Right with its report" };

const listed = (names) => names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
const proofId = (lane, number) => `proof-${lane.run}-${lane.slot}-${number}`;

/** An entry's mark, if it has one. Its button opens the changed request and the reply. */
function markOf(id, found, lane) {
  const number = found?.stable ? found.proofs.findIndex((proof) => proof.change !== "gold" && proof.names.includes(id)) : -1;
  if (number < 0) return null;
  const { change, names } = found.proofs[number];
  const [tone, text] = found.misled_by.includes(id) ? ["misled", "Misled the model"]
    : found.relied_on.includes(id) ? ["relied", "The answer rested on this"]
      : ["cured", CURES[change] && CURES[change] + (names.length > 1 ? `, with ${count(names.length - 1, "other")}` : "")];
  if (!text) return null;
  const open = () => Object.assign(byId(proofId(lane, number)), { open: true }).scrollIntoView();
  const slices = found.pictures.filter((slice) => slice.entry === id).map((slice) => el("figure",
    el("img", { src: source.about.images[lane.run] + encodeURIComponent(slice.file), alt: "" }),
    el("figcaption", `Picture ${slice.number}`),
  ));
  return { tone, node: [el("button.why", { type: "button", onclick: open }, `${text} ›`), slices.length > 0 && el("div.slices", slices)] };
}

function causeInWords(found) {
  if (found.out_of_calls && found.cause === "unexplained") return "No cause is known.";
  if (found.cause) return CAUSES[found.cause];
  if (!found.stable) return "It is right by chance: the answer changes by itself.";
  if (found.relied_on.length) return `It rested on ${listed(found.relied_on)}.`;
  return found.out_of_calls ? "What it rested on is not known." : "It stays right when every entry of the record is taken out of the request.";
}

function explanationOf(found, record, lane) {
  const proofs = found.proofs.map((proof, number) => {
    const call = record.calls[proof.call];
    const beside = proof.beside.length ? `, and without ${listed(proof.beside)}` : "";
    const title = `${CHANGES[proof.change](listed(proof.names))}${beside}: ${proof.right ? "right" : "wrong"}`;
    const content = () => [messageOf({ role: "reply", parts: [call.reply] }, lane), requestOf(call, record, lane)];
    return Object.assign(folded(title, content), { id: proofId(lane, number) });
  });
  return el("div.explanation",
    el("h4", "Why"),
    el("p", causeInWords(found), " ", el("span.soft",
      found.out_of_calls ? `The search ran out of calls after ${found.calls}.` : `Found in ${count(found.calls, "call")}.`,
      found.too_long && " A changed request was too long for the model, and went untested.",
    )),
    proofs,
  );
}
