// Small builders. Strings always become text nodes, so nothing from the server is parsed as HTML.

import type { Chip, FromView } from "../src/messages";

export const host = acquireVsCodeApi<{ text: string; chips: Chip[] }>();

type Child = Node | string | false | undefined;

export function send(message: FromView): void {
  host.postMessage(message);
}

export function run(command: string): () => void {
  return () => send({ type: "command", command });
}

export function el<K extends keyof HTMLElementTagNameMap>(tag: K, className = "", ...children: Child[]) {
  return fill(Object.assign(document.createElement(tag), { className }), ...children);
}

export function fill<T extends Element>(element: T, ...children: Child[]): T {
  element.replaceChildren(...children.filter((child): child is Node | string => !!child));
  return element;
}

export function icon(name: string): HTMLElement {
  return Object.assign(el("span", `codicon codicon-${name}`), { ariaHidden: "true" });
}

export function button(className: string, onclick: () => void, ...children: Child[]): HTMLButtonElement {
  return Object.assign(el("button", className, ...children), { onclick });
}

export function iconButton(name: string, title: string, onclick: () => void): HTMLButtonElement {
  return Object.assign(button("icon", onclick, icon(name)), { title, ariaLabel: title });
}
