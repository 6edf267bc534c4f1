// Markdown from a model, which is not trusted: no HTML, no images, and only web links.

import hljs from "highlight.js/lib/common";
import markdownIt, { type Token } from "markdown-it";
import { button, el, iconButton, send } from "./dom";

const MAX_HIGHLIGHTED = 30_000;
const WEB = /^https?:\/\//i;
const FILE = /^((?:[\w.@~-]*\/)*[\w.-]+\.[a-z]\w{0,5})(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/i;
const BARE_FILE = /\.(py|[cm]?[jt]sx?|json|md|toml|ya?ml|rs|go|java|kt|rb|php|lua|cs|cpp|[ch]|sh|sql|css|html|txt)$/i;

const parser = markdownIt({ html: false, linkify: true, breaks: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // Otherwise, setup.py would be a web address.
parser.renderer.rules.image = (tokens, index) => parser.utils.escapeHtml(`[image: ${tokens[index]?.content}]`);

/** Text that grows. Only the blocks whose source changed are drawn again, so a selection in the rest stays. */
export class Markdown {
  readonly element = el("div", "markdown");
  private source = "";
  private drawn: string[] = [];

  append(text: string): void {
    this.source += text;
  }

  draw(): void {
    const lines = this.source.split(/\r\n?|\n/);
    const blocks = topLevel(parser.parse(this.source, {}));
    const sources = blocks.map(([first]) => lines.slice(...(first?.map ?? [])).join("\n"));
    let kept = 0;
    while (kept < sources.length && sources[kept] === this.drawn[kept]) kept++;
    while (this.element.childElementCount > kept) this.element.lastElementChild?.remove();
    for (const block of blocks.slice(kept)) this.element.append(render(block));
    this.drawn = sources;
  }
}

function topLevel(tokens: Token[]): Token[][] {
  const blocks: Token[][] = [];
  for (const token of tokens) {
    if (token.level === 0 && token.nesting >= 0) blocks.push([]);
    blocks.at(-1)?.push(token);
  }
  return blocks;
}

function render(tokens: Token[]): HTMLElement {
  const block = el("div");
  block.innerHTML = parser.renderer.render(tokens, parser.options, {});
  block.querySelectorAll("a").forEach(restrictLink);
  block.querySelectorAll("code").forEach(enrichCode);
  block.querySelectorAll("li").forEach(markTask);
  return block;
}

function restrictLink(link: HTMLAnchorElement): void {
  const target = link.getAttribute("href") ?? "";
  link.title = target; // Its text may name another address.
  if (!WEB.test(target)) link.replaceWith(fileLink(target, link.textContent) ?? link.textContent);
}

function enrichCode(code: HTMLElement): void {
  const text = code.textContent;
  if (code.parentElement?.tagName === "PRE") {
    decorate(code.parentElement, code);
  } else if (!code.closest("a") && (/[/:]/.test(text) || BARE_FILE.test(text))) {
    code.replaceChildren(fileLink(text, text) ?? text);
  }
}

/** Turns a leading `[ ]` or `[x]` into the item's marker. */
function markTask(item: HTMLLIElement): void {
  const text = (item.querySelector(":scope > p") ?? item).firstChild;
  if (!(text instanceof Text)) return;
  const [box, mark] = /^\[([ x])\] /i.exec(text.data) ?? [];
  if (!box) return;
  text.deleteData(0, box.length);
  item.className = mark === " " ? "to-do" : "done";
}

function fileLink(target: string, label: string): HTMLElement | undefined {
  const [, path, line] = FILE.exec(target.slice(0, 500)) ?? [];
  if (!path) return undefined;
  const link = button("link", () => send({ type: "openFile", path, line: Number(line ?? 1) }), label);
  link.title = `Open ${path}`;
  return link;
}

function decorate(pre: HTMLElement, code: HTMLElement): void {
  const text = code.textContent;
  const language = code.className.replace("language-", "");
  if (text.length < MAX_HIGHLIGHTED && hljs.getLanguage(language)) {
    code.innerHTML = hljs.highlight(text, { language }).value;
  }
  pre.append(iconButton("copy", "Copy code", () => void navigator.clipboard.writeText(text)));
}
