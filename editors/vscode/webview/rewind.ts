// The card that shows what a rewind would change, and asks before it does.

import type { Rewind, RewindOptions } from "../src/protocol";
import { button, clipped, el, fileButton, icon, send } from "./dom";

const ACTIONS = { restore: "put back", delete: "deleted", recreate: "brought back" };

export function rewindCard(options: RewindOptions, preview: Rewind, close: () => void): HTMLElement {
  const verb = options.undo ? (preview.redo ? "Redo" : "Undo") : "Rewind";
  const title = options.undo ? `${verb} the rewind?` : "Rewind to before this prompt?";
  const conflicts = preview.changes.filter(({ conflict }) => conflict).length;

  function choice(name: "conversation" | "files" | "overwrite", label: string, other?: boolean): HTMLElement {
    // One of the two parts has to stay chosen.
    const box = el("input", { type: "checkbox", name, checked: options[name], disabled: other === false });
    box.onchange = () => send({ type: "previewRewind", options: { ...options, [name]: box.checked } });
    return el("label", "", box, label);
  }

  function rewind(): void {
    send({ type: "rewind", options, plan: preview.plan });
    close();
  }

  const card = el(
    "div",
    { className: "card rewind", role: "dialog", ariaLabel: title, tabIndex: -1 },
    el("div", "heading", icon("history"), title),
    preview.prompt !== null && el("blockquote", "text", preview.prompt.text),
    !options.undo && choice("conversation", "Take back the conversation", options.files),
    turns(options, preview),
    !options.undo && choice("files", "Put back the files", options.conversation),
    options.files && changes(options, preview),
    conflicts > 0 &&
      choice("overwrite", `Overwrite the ${conflicts > 1 ? `${conflicts} marked files` : "marked file"} too`),
    ...preview.unrestorable.map(({ path, reason }) => el("p", "muted text", `Cannot restore ${path}: ${reason}`)),
    el("div", "actions", button("primary", rewind, verb), button("secondary", close, "Cancel")),
  );
  card.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation(); // Anywhere else in the chat, it stops the turn.
    close();
  };
  return card;
}

/** The prompt that a rewind goes back to is quoted above, so it needs no list by itself. */
function turns(options: RewindOptions, { turns, dropped }: Rewind): HTMLElement | false {
  const rows = (options.undo || dropped.length > 1 ? dropped : []).map(({ text }) =>
    el("blockquote", "", clipped(text)),
  );
  return (
    !!turns && el("div", "files turns", el("p", rows.length ? "" : "muted", turns + (rows.length ? ":" : ".")), ...rows)
  );
}

function changes(options: RewindOptions, preview: Rewind): HTMLElement {
  if (!preview.changes.length) return el("p", "files muted", "No file would change.");
  const rows = preview.changes.flatMap(({ path, action, conflict }) => {
    const kept = conflict && !options.overwrite;
    const fate = el("span", "fate muted", conflict && icon("warning"), kept ? "kept" : ACTIONS[action]);
    const row = fileButton(path, () => send({ type: "showRewoundFile", options, path }), fate);
    return conflict ? [row, el("p", "reason muted", conflict)] : [row];
  });
  return el("div", "files", ...rows);
}
