// The prompt box, with its attachments, slash commands and buttons.

import type { Chip } from "../src/messages";
import type { State } from "../src/protocol";
import { button, el, fill, host, icon, iconButton, run, send } from "./dom";

const SLASH = [
  { name: "/handoff", hint: "Write a handoff" },
  { name: "/compact", hint: "Shrink the context" },
];

export class Composer {
  private readonly input = Object.assign(el("textarea"), { rows: 1, ariaLabel: "Message" });
  private readonly menu = el("div", "slash");
  private readonly chipRow = el("div", "chips");
  private readonly model = Object.assign(button("model", run("model.pick")), { title: "Choose a model" });
  private readonly stop = iconButton("stop-circle", "Stop (Esc)", run("session.cancel"));
  private readonly submit = iconButton("arrow-up", "Send (Enter)", () => this.send());
  readonly element = el(
    "div",
    "composer",
    this.menu,
    this.chipRow,
    this.input,
    el(
      "div",
      "row",
      iconButton("attach", "Attach a file or the selection", run("chat.attachFile")),
      this.model,
      el("span", "spacer"),
      this.stop,
      this.submit,
    ),
  );
  private chips: Chip[] = [];
  private matches: typeof SLASH = [];
  private chosen = 0;
  private lastSent = "";

  constructor(private readonly onSend: () => void) {
    this.submit.classList.add("primary");
    this.input.oninput = () => this.changed();
    this.input.onkeydown = (event) => {
      if (event.isComposing || event.shiftKey || event.altKey || !this.handleKey(event.key)) return;
      event.preventDefault();
    };
    const draft = host.getState();
    this.restore(draft?.text ?? "", draft?.chips ?? []);
  }

  show(state: State): void {
    const busy = state.state !== "idle";
    this.stop.hidden = !busy;
    this.input.placeholder = busy ? "Queue a message, or Esc to stop" : "Ask Baton, or type / for commands";
    fill(this.model, el("span", "clip", state.model || "No model"), icon("chevron-down"));
  }

  focus(): void {
    this.input.focus();
  }

  attach(chip: Chip): void {
    this.chips = [...this.chips.filter((each) => JSON.stringify(each) !== JSON.stringify(chip)), chip];
    this.chipsChanged();
  }

  /** Puts back a prompt that was not accepted, ahead of anything typed since. */
  restore(text: string, chips: Chip[]): void {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.chips = [...chips, ...this.chips];
    this.chipsChanged();
  }

  private handleKey(key: string): boolean {
    const match = this.matches[this.chosen];
    if (match && (key === "ArrowUp" || key === "ArrowDown")) this.suggest(this.chosen + (key === "ArrowUp" ? -1 : 1));
    else if (match && (key === "Tab" || (key === "Enter" && match.name !== this.input.value)))
      this.type(`${match.name} `);
    else if (key === "Enter") this.send();
    else if (key === "ArrowUp" && !this.input.value) this.type(this.lastSent);
    else return false;
    return true;
  }

  private send(): void {
    const text = this.input.value.trim();
    if (!text) return;
    send({ type: "prompt", text, chips: this.chips.splice(0) });
    this.lastSent = text;
    this.type("");
    this.chipsChanged();
    this.onSend();
  }

  private type(text: string): void {
    this.input.value = text;
    this.changed();
    this.focus();
  }

  private chipsChanged(): void {
    fill(
      this.chipRow,
      ...this.chips.map((chip) => {
        const remove = iconButton("close", `Remove ${chip.label}`, () => {
          this.chips = this.chips.filter((each) => each !== chip);
          this.chipsChanged();
          this.focus();
        });
        return el("span", "chip", icon("file"), el("span", "clip", chip.label), remove);
      }),
    );
    this.changed();
  }

  private changed(): void {
    const text = this.input.value;
    host.setState({ text, chips: this.chips });
    this.submit.disabled = !text.trim();
    this.matches = text ? SLASH.filter(({ name }) => name.startsWith(text)) : [];
    this.suggest(0);
  }

  private suggest(index: number): void {
    this.chosen = (index + this.matches.length) % this.matches.length;
    fill(
      this.menu,
      ...this.matches.map(({ name, hint }, row) =>
        button(
          row === this.chosen ? "chosen" : "",
          () => this.type(`${name} `),
          el("b", "", name),
          el("span", "clip", hint),
        ),
      ),
    );
  }
}
