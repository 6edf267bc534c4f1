// The card that asks for permission.

import { GestureGuard } from "../src/gestures";
import type { Option, OptionKind, Permission } from "../src/protocol";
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
    private readonly leaveReason: () => void,
  ) {
    const { title, detail, diff } = question.toolCall;
    const showsDetail = detail !== "" && !(diff && title.endsWith(detail));
    this.choices = question.options.map((option) => this.choice(option));
    this.reason.hidden = !this.first("reject_once");
    this.reason.onkeydown = (event) => this.keyInReason(event);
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

  focusReason(): void {
    this.reason.focus();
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

  private keyInReason(event: KeyboardEvent): void {
    if (event.isComposing) return;
    const refusal = this.first("reject_once");
    if (event.key === "Enter" && !event.repeat && refusal) this.answer(refusal);
    if (event.key === "Escape") {
      event.stopPropagation(); // Anywhere else in the chat, it stops the turn.
      this.leaveReason();
    }
  }

  private answer({ optionId, kind }: Option): void {
    const reason = kind.startsWith("reject") ? this.reason.value.trim() : "";
    send({ type: "answer", questionId: this.question.questionId, optionId, reason: reason || undefined });
  }

  /** A hosted agent may offer several options of one kind. The key for that kind chooses the first. */
  private first(kind: OptionKind): Option | undefined {
    return this.question.options.find((option) => option.kind === kind);
  }
}

/** Sets a quoted command as code. If there are other backticks, they may be the command's own, so all stay. */
function withCode(name: string): Child[] {
  const parts = name.split("`");
  return parts.length === 3 ? [parts[0], el("code", "", parts[1]), parts[2]] : [name];
}
