// The conversation. It only ever appends or patches items, and follows the end while the user is there.

import type { Page, Update } from "../src/protocol";
import { button, el, send } from "./dom";
import { divider, notice, thought, Tool, userMessage } from "./items";
import { Markdown } from "./markdown";

const NEAR_END_PX = 24;

/** One page of history. Ids are looked up per page, because some providers use them more than once. */
class Section {
  readonly element = el("div", "section");
  private readonly texts = new Map<string, Markdown>();
  private readonly tools = new Map<string, Tool>();

  apply(updates: Update[]): void {
    const changed = new Set(updates.map((update) => this.add(update)));
    changed.forEach((text) => text?.draw());
  }

  private add(update: Update): Markdown | undefined {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk": {
        const key = `${update.sessionUpdate} ${update.messageId}`;
        const text = this.texts.get(key) ?? new Markdown();
        if (!this.texts.has(key))
          this.element.append(update.sessionUpdate === "agent_thought_chunk" ? thought(text.element) : text.element);
        this.texts.set(key, text);
        text.append(update.content.text);
        return text;
      }
      case "user_message_chunk":
        this.element.append(userMessage(update.content.text, update.attachments));
        break;
      case "tool_call": {
        const tool = new Tool(update);
        this.tools.set(update.toolCallId, tool);
        this.element.append(tool.element);
        break;
      }
      case "tool_call_update":
        this.tools.get(update.toolCallId)?.update(update);
        break;
      case "compaction": {
        const shown = (this.element.parentElement ?? this.element).querySelector(
          `.divider[data-entry="${Number(update.entry)}"]`,
        );
        if (shown) shown.replaceWith(divider(update));
        else this.element.append(divider(update));
        break;
      }
      case "notice":
        this.element.append(notice(update));
        break;
      default:
    }
    return undefined;
  }
}

export class Transcript {
  private readonly earlier = button("link earlier", () => this.askForEarlier(), "Show earlier messages");
  private readonly sections = el("div");
  private readonly content: HTMLElement;
  readonly element: HTMLElement;
  private live = new Section();
  private before?: number;
  private following = true;
  private scrolledTo = 0;

  constructor(above: HTMLElement, below: HTMLElement) {
    this.earlier.hidden = true;
    this.content = el("div", "content", above, this.earlier, this.sections, below);
    this.element = Object.assign(el("main", "", this.content), { role: "log", ariaLabel: "Conversation", tabIndex: 0 });
    this.element.onscroll = () => this.scrolled();
    const resized = new ResizeObserver(() => this.following && this.follow());
    resized.observe(this.content);
    resized.observe(this.element);
  }

  get isEmpty(): boolean {
    return !this.live.element.querySelector(":scope > :not(.notice)");
  }

  show(page: Page): void {
    this.live = new Section();
    this.live.apply(page.updates);
    this.sections.replaceChildren(this.live.element);
    this.setBefore(page.before);
    this.follow();
  }

  apply(updates: Update[]): void {
    this.live.apply(updates);
  }

  prepend(page: Page): void {
    const fromEnd = this.element.scrollHeight - this.element.scrollTop;
    const section = new Section();
    section.apply(page.updates);
    this.sections.prepend(section.element);
    this.setBefore(page.before);
    this.element.scrollTop = this.element.scrollHeight - fromEnd;
  }

  /** A change of layout can scroll too, and must not be taken for the user leaving the end. */
  change(edit: () => void): void {
    this.scrolled();
    edit();
    if (this.following) this.follow();
  }

  follow(): void {
    this.following = true;
    this.element.scrollTop = this.element.scrollHeight;
    this.scrolledTo = this.element.scrollTop;
  }

  private scrolled(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    // Text may have grown since the scroll that this event is for, so only a move upwards stops following.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.following = true;
    else if (scrollTop < this.scrolledTo) this.following = false;
    this.scrolledTo = scrollTop;
    if (!this.following && scrollTop < clientHeight) this.askForEarlier();
  }

  private askForEarlier(): void {
    if (!this.before || this.earlier.disabled) return;
    this.earlier.disabled = true;
    this.following = false;
    send({ type: "history", before: this.before });
  }

  private setBefore(before?: number): void {
    this.before = before;
    this.earlier.hidden = !before;
    this.earlier.disabled = false;
  }
}
