// The card that asks for permission, and the one that puts a hosted agent's own question.

import { GestureGuard } from "../src/gestures";
import type { Inquiry, Option, OptionKind, Permission, Response } from "../src/protocol";
import { button, type Child, clipped, el, icon, send } from "./dom";

const MODIFIER = navigator.userAgent.includes("Macintosh") ? "⌥⌘" : "Alt+";
const KEYS: Partial<Record<OptionKind, string>> = { allow_once: "Y", allow_always: "A", reject_once: "N" };

/** It never takes the focus, because a key that was meant for the prompt must not answer it. */
export class QuestionCard {
  readonly element: HTMLElement;
  private readonly reason = el("input", { placeholder: "Or refuse, and say why", ariaLabel: "Reason for refusing" });
  private readonly choices: HTMLButtonElement[];
  private readonly guard = new GestureGuard((ready) => {
    for (const choice of this.choices) choice.ariaDisabled = String(!ready);
  });

  constructor(
    private readonly question: Permission,
    leaveReason: () => void,
  ) {
    const { title, detail, diff } = question.toolCall;
    const showsDetail = detail !== "" && !(diff && title.endsWith(detail));
    this.choices = question.options.map((option) => this.choice(option));
    const refusal = this.first("reject_once");
    this.reason.hidden = !refusal;
    if (refusal) this.reason.onkeydown = (event) => keyInField(event, () => this.answer(refusal), leaveReason);
    this.element = el(
      "div",
      { className: "card question", role: "alertdialog", ariaLabel: `Approval needed: ${title}` },
      el(
        "div",
        "heading",
        icon("shield"),
        showsDetail ? clipped(title) : el("span", "text", title),
        diff && button("link", () => send({ type: "showProposedEdit" }), "Show diff"),
      ),
      showsDetail && el("pre", "", detail),
      el("div", "choices", ...this.choices),
      this.reason,
    );
    this.guard.restart();
  }

  private choice(option: Option): HTMLButtonElement {
    const key = option === this.first(option.kind) && KEYS[option.kind];
    const choose = () => {
      if (this.guard.accepts()) this.answer(option);
    };
    return button(
      option === this.first("allow_once") ? "primary" : "secondary",
      choose,
      el("span", "text", ...withCode(option.name)),
      key && el("kbd", "", MODIFIER + key),
    );
  }

  private answer({ optionId, kind }: Option): void {
    const reason = kind.startsWith("reject") ? this.reason.value.trim() : "";
    const answer = { outcome: "selected" as const, optionId, reason: reason || undefined };
    send({ type: "answer", questionId: this.question.questionId, answer });
  }

  /** A hosted agent may offer several options of one kind. The key for that kind chooses the first. */
  private first(kind: OptionKind): Option | undefined {
    return this.question.options.find((option) => option.kind === kind);
  }
}

/** One choice answers at a click. Several are ticked, and then sent. */
export function inquiryCard(inquiry: Inquiry, leaveText: () => void): HTMLElement {
  const { questionId, text, detail, choices, several, takesText } = inquiry;
  const placeholder = choices.length ? "Or answer in your own words" : "Your answer";
  const words = el("input", { placeholder, ariaLabel: "Your answer", hidden: !takesText });
  const boxes = choices.map(() => el("input", { type: "checkbox" }));
  const guard = new GestureGuard((ready) => {
    for (const each of card.querySelectorAll("button")) each.ariaDisabled = String(!ready);
  });
  const guarded = (look: string, act: () => void, label: Child) => button(look, () => guard.accepts() && act(), label);
  const answer = (answer: Response) => send({ type: "answer", questionId, answer });
  const submit = (picked = boxes.flatMap((box, index) => (box.checked ? [index] : []))) => {
    if (picked.length || words.value.trim()) answer({ picked, text: words.value });
  };
  const rows = choices.map((choice, index) => {
    const label = el("span", "text", choice.label, choice.detail && el("small", "", choice.detail));
    return several ? el("label", "", boxes[index], label) : guarded("secondary", () => submit([index]), label);
  });
  words.onkeydown = (event) => keyInField(event, submit, leaveText);
  const skip = guarded("secondary", () => answer({}), "Skip");
  const card = el(
    "div",
    { className: "card question inquiry", role: "alertdialog", ariaLabel: `Question: ${text}` },
    el("div", "heading", icon("question"), el("span", "text", text)),
    detail && el("p", "text muted", detail),
    rows.length > 0 && el("div", "choices", ...rows),
    words,
    el("div", "actions", (several || takesText) && guarded("primary", submit, "Answer"), skip),
  );
  guard.restart();
  return card;
}

function keyInField(event: KeyboardEvent, submit: () => void, leave: () => void): void {
  if (event.isComposing) return;
  if (event.key === "Enter" && !event.repeat) submit();
  if (event.key === "Escape") {
    event.stopPropagation(); // Anywhere else in the chat, it stops the turn.
    leave();
  }
}

/** Sets a quoted command as code. If there are other backticks, they may be the command's own, so all stay. */
function withCode(name: string): Child[] {
  const parts = name.split("`");
  return parts.length === 3 ? [parts[0], el("code", "", parts[1]), parts[2]] : [name];
}
