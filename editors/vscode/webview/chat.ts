// The webview's entry point: lays out the chat, and applies what the extension sends.

import type { Offers, ToView } from "../src/messages";
import type { Inquiry, Permission, Rewind, RewindOptions, State, Update, View } from "../src/protocol";
import { Composer } from "./composer";
import { el, fill, run, send } from "./dom";
import { Markdown } from "./markdown";
import { Meter } from "./meter";
import * as panels from "./panels";
import { inquiryCard, QuestionCard } from "./question";
import { rewindCard } from "./rewind";
import { Transcript } from "./transcript";
import { canAnswer, welcome, whoAnswers } from "./welcome";

const slots = {
  welcome: el("div"),
  activity: el("div", "", el("p", "muted", "Starting Baton…")),
  banner: el("div"),
  rewind: el("div", "asks"),
  question: el("div", "asks"),
  waiting: el("div"),
};
const transcript = new Transcript(slots.welcome, slots.activity);
const composer = new Composer(() => transcript.follow());
const plan = new panels.PlanPanel();
const meter = new Meter();
const controls = el("div", { hidden: true }, plan.element, slots.waiting, composer.element, meter.element);

let state: State | undefined;
let offers: Offers | undefined;
let question: HTMLElement | undefined;
/** A summary or handoff, while the model writes it. */
let streamed: Markdown | undefined;

document.body.append(transcript.element, el("footer", "", slots.banner, slots.rewind, slots.question, controls));
window.addEventListener("message", (event: MessageEvent<ToView>) => transcript.change(() => receive(event.data)));
window.addEventListener("focus", () => {
  if (document.activeElement === document.body) composer.focus();
});
setInterval(findOffers, 3000); // The user may install or remove an agent at any time, and anywhere.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.stopPropagation(); // VS Code would pass it on to its own binding, and cancel a second time.
  if (!event.isComposing && !event.repeat) run("session.cancel")();
});
send({ type: "ready" });

function receive(message: ToView): void {
  switch (message.type) {
    case "view":
      return showView(message.view);
    case "history":
      return transcript.prepend(message.page);
    case "updates":
      transcript.apply(message.updates);
      return track(message.updates);
    case "offers":
      return showOffers(message.offers);
    case "question":
      return showQuestion(message.question);
    case "rewindPreview":
      return showRewind(message.options, message.preview);
    case "problem":
      return showProblem(message.text);
    case "attach":
      composer.attach(message.chip);
      return composer.focus();
    case "completions":
      return composer.menu.receive(message.text, message.completions);
    case "unsent":
      return composer.restore(message.draft);
    case "returned":
      return composer.reword(message.prompt);
    case "focus":
      return message.on === "reason" ? question?.querySelector("input")?.focus() : composer.focus();
  }
}

function showView(view: View): void {
  composer.moveTo(view.session);
  streamed = undefined;
  fill(slots.rewind);
  plan.show([]);
  transcript.show(view);
  track(view.updates);
  findOffers();
  if (document.hasFocus() && document.activeElement === document.body) composer.focus();
}

/** Applies the updates that are about the session as a whole. */
function track(updates: Update[]): void {
  const before = { state, streamed };
  for (const update of updates) {
    if (update.sessionUpdate === "usage_update") meter.show(update);
    if (update.sessionUpdate === "plan") plan.show(update.entries);
    if (update.sessionUpdate === "withdrawn") composer.reword(update);
    if (update.sessionUpdate === "user_message_chunk") fill(slots.rewind); // Its preview is out of date.
    if (update.sessionUpdate === "document_chunk") {
      streamed ??= new Markdown();
      streamed.append(update.content.text);
    }
    if (update.sessionUpdate === "state_update") {
      state = update;
      if (state.state !== "compacting") streamed = undefined;
    }
  }
  streamed?.draw();
  if (state !== before.state || streamed !== before.streamed) showState();
  if (!transcript.isEmpty) fill(slots.welcome);
}

function showState(): void {
  if (!state) return;
  const busy = state.state !== "idle";
  document.body.classList.toggle("read-only", state.readOnly);
  transcript.element.ariaBusy = String(busy); // A screen reader then reads the reply once, when it is whole.
  controls.hidden = false;
  composer.show(state);
  fill(slots.welcome, transcript.isEmpty && !busy && welcome(state, offers));
  fill(slots.activity, busy && !question && panels.activity(state, streamed?.element));
  fill(slots.waiting, state.paused && panels.paused(state.paused), ...state.waiting.map(panels.waiting));
  if (state.readOnly) fill(slots.banner, panels.readOnly());
  else fill(slots.banner, !canAnswer(state) && !busy && !transcript.isEmpty && offers && whoAnswers(offers));
}

function findOffers(): void {
  if (state && (transcript.isEmpty || !canAnswer(state))) send({ type: "findOffers" });
}

function showOffers(found: Offers): void {
  // Drawing them again would lose a click that has begun, such as the one that gave the chat the focus.
  if (JSON.stringify(found) === JSON.stringify(offers)) return;
  offers = found;
  showState();
}

function showQuestion(asked?: Permission | Inquiry): void {
  if (slots.question.contains(document.activeElement)) composer.focus();
  const leave = () => composer.focus();
  question = asked && ("toolCall" in asked ? new QuestionCard(asked, leave).element : inquiryCard(asked, leave));
  fill(slots.question, question);
  showState();
}

function showRewind(options: RewindOptions, preview: Rewind): void {
  const card = rewindCard(options, preview, () => {
    fill(slots.rewind);
    composer.focus();
  });
  const ticked = slots.rewind.querySelector<HTMLInputElement>("input:focus");
  fill(slots.rewind, card);
  const sameBox = ticked && card.querySelector<HTMLElement>(`input[name="${ticked.name}"]`);
  (sameBox ?? card).focus();
}

function showProblem(text: string): void {
  state = undefined;
  controls.hidden = true;
  Object.values(slots).forEach((slot) => fill(slot));
  fill(slots.banner, panels.problem(text));
}
