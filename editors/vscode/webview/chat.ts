// The webview's entry point: lays out the chat, and applies what the extension sends.

import type { ToView } from "../src/messages";
import type { Permission, State, Update } from "../src/protocol";
import { Composer } from "./composer";
import { el, fill, run, send } from "./dom";
import { Markdown } from "./markdown";
import * as panels from "./panels";
import { Transcript } from "./transcript";

const slots = { welcome: el("div"), activity: el("div"), banner: el("div"), question: el("div"), queue: el("div") };
const transcript = new Transcript(slots.welcome, slots.activity);
const composer = new Composer(() => transcript.follow());
const meter = new panels.Meter();
const controls = Object.assign(el("div", "", composer.element, meter.element), { hidden: true });
let state: State | undefined;
let question: Permission | undefined;
let draft: Markdown | undefined;

fill(slots.activity, el("p", "muted", "Starting Baton…"));
document.body.append(transcript.element, el("footer", "", slots.banner, slots.question, slots.queue, controls));
window.addEventListener("message", (event: MessageEvent<ToView>) => transcript.change(() => receive(event.data)));
window.addEventListener("focus", () => document.activeElement === document.body && composer.focus());
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing && state && state.state !== "idle") run("session.cancel")();
});
send({ type: "ready" });

function receive(message: ToView): void {
  switch (message.type) {
    case "view":
      draft = undefined;
      transcript.show(message.page);
      track(message.page.updates);
      if (document.hasFocus() && document.activeElement === document.body) composer.focus();
      return;
    case "updates":
      transcript.apply(message.updates);
      return track(message.updates);
    case "history":
      return transcript.prepend(message.page);
    case "question":
      if (slots.question.contains(document.activeElement)) composer.focus();
      question = message.question;
      fill(slots.question, question && panels.question(question));
      return showState();
    case "problem":
      state = undefined;
      controls.hidden = true;
      Object.values(slots).forEach((slot) => fill(slot));
      fill(slots.banner, panels.problem(message.text));
      return;
    case "attach":
      composer.attach(message.chip);
      return composer.focus();
    case "unsent":
      return composer.restore(message.text, message.chips);
    case "focus":
      return message.on === "reason" ? slots.question.querySelector("input")?.focus() : composer.focus();
  }
}

/** The updates that are about the session as a whole. */
function track(updates: Update[]): void {
  const [stateBefore, draftBefore] = [state, draft];
  for (const update of updates) {
    if (update.sessionUpdate === "usage_update") meter.show(update);
    if (update.sessionUpdate === "document_chunk") (draft ??= new Markdown()).append(update.content.text);
    if (update.sessionUpdate === "state_update") {
      state = update;
      if (state.state !== "compacting") draft = undefined;
    }
  }
  draft?.draw();
  if (state !== stateBefore || draft !== draftBefore) showState();
  if (!transcript.isEmpty) fill(slots.welcome);
}

function showState(): void {
  if (!state) return;
  const busy = state.state !== "idle";
  controls.hidden = false;
  composer.element.hidden = state.readOnly;
  composer.show(state);
  transcript.element.ariaBusy = String(busy); // a screen reader then reads the reply once, when it is whole
  fill(
    slots.welcome,
    transcript.isEmpty && !busy && el("div", "welcome", ...(state.model ? panels.welcome() : panels.firstRun())),
  );
  fill(slots.activity, busy && !question && panels.activity(state, draft?.element));
  fill(slots.banner, state.readOnly && panels.readOnly());
  fill(slots.queue, ...state.queued.map(panels.queued));
}
