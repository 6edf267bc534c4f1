// The menu of slash commands and @paths above the prompt. The server says what fits.

import type { Completions } from "../src/protocol";
import { button, clipped, el, fill, send } from "./dom";

const NOTHING: Completions = { replace: "", items: [] };

export class CompletionMenu {
  readonly element = el("div", { className: "menu", role: "listbox", ariaLabel: "Suggestions" });
  private shown = NOTHING;
  private chosen = 0;
  /** The input, up to the cursor, that the server was last asked about, and the one that the menu is for. */
  private asked?: string;
  private answered?: string;

  constructor(private readonly input: HTMLTextAreaElement) {}

  /** Call this when the input has changed. */
  refresh(): void {
    const text = this.beforeCursor;
    if (!text.startsWith("/") && !text.includes("@")) return this.close();
    this.asked = text;
    send({ type: "complete", text });
  }

  receive(text: string, completions: Completions): void {
    if (text !== this.asked) return;
    this.answered = text;
    this.shown = completions;
    // What has been typed in full comes first, or Enter would turn /mode into /model.
    const typed = completions.items.findIndex((item) => item.text.trim() === completions.replace);
    this.choose(Math.max(typed, 0));
  }

  close(): void {
    this.asked = undefined;
    this.shown = NOTHING;
    fill(this.element);
  }

  /** Returns whether the key was the menu's. */
  handleKey(key: string): boolean {
    const item = this.shown.items[this.chosen];
    if (item && key === "Escape") {
      this.close();
      return true;
    }
    if (!item || this.answered !== this.beforeCursor) return false;
    if (key === "ArrowUp") this.choose(this.chosen - 1);
    else if (key === "ArrowDown") this.choose(this.chosen + 1);
    else if (key === "Tab" || (key === "Enter" && item.text.trim() !== this.shown.replace)) this.accept(item.text);
    else return false;
    return true;
  }

  private get beforeCursor(): string {
    return this.input.value.slice(0, this.input.selectionStart);
  }

  private choose(index: number): void {
    const { items } = this.shown;
    this.chosen = items.length && (index + items.length) % items.length;
    const rows = items.map(({ text, detail }, row) => {
      const element = button("", () => this.accept(text), el("b", "clip", text), clipped(detail));
      element.role = "option";
      element.tabIndex = -1;
      element.ariaSelected = String(row === this.chosen);
      return element;
    });
    fill(this.element, ...rows);
    rows[this.chosen]?.scrollIntoView({ block: "nearest" });
  }

  private accept(text: string): void {
    const end = this.answered?.length ?? 0;
    this.input.focus();
    this.input.setRangeText(text, end - this.shown.replace.length, end, "end");
    this.close();
    this.input.dispatchEvent(new Event("input"));
  }
}
