// The conversation's pages. It loads earlier ones on demand, and follows the end while the user is there.

import type { Page, Update } from "../src/protocol";
import { button, el, send } from "./dom";
import { Section } from "./section";

const NEAR_END_PX = 24;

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
    this.element = el("main", { role: "log", ariaLabel: "Conversation", tabIndex: 0 }, this.content);
    this.element.onscroll = () => this.scrolled();
    const resized = new ResizeObserver(() => {
      if (this.following) this.follow();
    });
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
