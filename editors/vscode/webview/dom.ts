// Small builders. Strings always become text nodes, so nothing from the server is parsed as HTML.

import type { Draft, FromView } from "../src/messages";

export const host = acquireVsCodeApi<Draft>();

export const SPINNER = "loading codicon-modifier-spin";

export type Child = Node | string | false | undefined;

type Elements = HTMLElementTagNameMap;

export function send(message: FromView): void {
  host.postMessage(message);
}

/** A click handler that runs one of the palette's commands. */
export function run(command: string): () => void {
  return () => send({ type: "command", command });
}

/** `properties` are the element's, or only its class name. */
export function el<K extends keyof Elements>(
  tag: K,
  properties: string | Partial<Elements[K]> = "",
  ...children: Child[]
): Elements[K] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, ...children);
}

export function fill<T extends Element>(element: T, ...children: Child[]): T {
  element.replaceChildren(...children.filter((child): child is Node | string => !!child));
  return element;
}

export function icon(name: string): HTMLElement {
  return el("span", { className: `codicon codicon-${name}`, ariaHidden: "true" });
}

/** One line that is cut short if need be, and is whole in its tooltip. */
export function clipped(text: string): HTMLElement {
  return el("span", { className: "clip", title: text }, text);
}

export function button(className: string, act: () => void, ...children: Child[]): HTMLButtonElement {
  // The second click of a double click lands on whatever the first one has put under the pointer.
  const onclick = (event: MouseEvent) => {
    if (event.detail <= 1) act();
  };
  return el("button", { className, onclick }, ...children);
}

export function iconButton(name: string, title: string, act: () => void): HTMLButtonElement {
  const element = button("icon", act, icon(name));
  element.title = title;
  element.ariaLabel = title;
  return element;
}

/** A file's name, then its folder, as VS Code lists files. */
export function fileButton(path: string, act: () => void, ...after: Child[]): HTMLButtonElement {
  const cut = path.lastIndexOf("/");
  const name = el("span", "clip name", path.slice(cut + 1));
  const folder = el("span", "clip folder muted", path.slice(0, Math.max(cut, 0)));
  const element = button("file", act, icon("file"), name, folder, ...after);
  element.title = `Show the changes to ${path}`;
  return element;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}
