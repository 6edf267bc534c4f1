// The prompt box, with its attachments and buttons.

import type { Chip, Draft } from "../src/messages";
import type { Returned, State } from "../src/protocol";
import { CompletionMenu } from "./completion";
import { button, clipped, el, fill, host, icon, iconButton, run, send } from "./dom";

const PLACEHOLDERS = {
  idle: "Ask, / for commands, @ for files",
  replying: "Steer it, or Esc to stop",
  compacting: "Queue a message, or Esc to stop",
};

const SAVE_MS = 300;

export class Composer {
  private readonly input = el("textarea", { rows: 1, ariaLabel: "Message" });
  readonly menu = new CompletionMenu(this.input);
  private readonly chipRow = el("div", "chips");
  private readonly agent = picker("agent.pick", "Choose an agent");
  private readonly model = picker("model.pick", "Choose a model");
  private readonly mode = picker("agent.mode", "Choose a mode");
  private readonly stop = iconButton("stop-circle", "Stop (Esc)", () => send({ type: "stop" }));
  private readonly submit = iconButton("arrow-up", "Send (Enter)", () => this.send());
  readonly element = el(
    "div",
    "composer writes",
    this.menu.element,
    this.chipRow,
    this.input,
    el(
      "div",
      "row",
      iconButton("attach", "Attach a file or the selection", run("chat.attachFile")),
      el("div", "pickers", this.agent, this.model, this.mode),
      this.stop,
      this.submit,
    ),
  );
  private chips: Chip[] = [];
  private lastSent = "";
  private session = "";
  private saving?: ReturnType<typeof setTimeout>;

  constructor(private readonly onSend: () => void) {
    this.submit.classList.add("primary");
    this.input.onkeydown = (event) => this.keyDown(event);
    this.input.onpaste = (event) => this.paste(event);
    this.input.oninput = () => {
      this.save();
      this.menu.refresh();
    };
    this.restore(host.getState() ?? { text: "", chips: [] });
  }

  show({ state, agent, model, mode, paused }: State): void {
    this.stop.hidden = state === "idle";
    this.input.placeholder = PLACEHOLDERS[paused ? "compacting" : state];
    label(this.agent, agent || "Baton");
    if (agent && !model && !mode) {
      // A hosted agent names these only once it runs, and asking for the choices starts it.
      label(this.model, "Model");
      label(this.mode, "Mode");
    } else {
      label(this.model, agent ? model : model || "No model");
      label(this.mode, mode);
    }
  }

  focus(): void {
    this.input.focus();
  }

  attach(chip: Chip): void {
    const others = this.chips.filter((each) => JSON.stringify(each) !== JSON.stringify(chip));
    this.setChips([...others, chip]);
  }

  /** Puts a draft back, ahead of anything that has been typed since. */
  restore({ text, chips }: Draft): void {
    this.input.value = [text, this.input.value].filter(Boolean).join("\n");
    this.setChips([...chips, ...this.chips]);
  }

  /** Puts back a prompt that was withdrawn or rewound. */
  reword({ entry, text, attachments }: Returned): void {
    const { session } = this;
    const chips = attachments.map((label, index): Chip => ({ kind: "earlier", label, session, entry, index }));
    this.restore({ text, chips });
    if (document.hasFocus()) this.focus();
  }

  /** An entry's number means something else in another session. */
  moveTo(session: string): void {
    this.session = session;
    this.setChips(this.chips.filter((chip) => chip.kind !== "earlier" || chip.session === session));
  }

  private keyDown(event: KeyboardEvent): void {
    if (event.isComposing || event.shiftKey || event.altKey) return;
    if (this.menu.handleKey(event.key)) {
      event.stopPropagation(); // Or else Esc would stop the turn as well.
    } else if (event.key === "Enter") {
      if (!event.repeat) this.send(); // The focus comes here when Enter has answered a question.
    } else if (event.key === "ArrowUp" && !this.input.value) {
      this.restore({ text: this.lastSent, chips: [] });
    } else {
      return;
    }
    event.preventDefault();
  }

  private paste(event: ClipboardEvent): void {
    // Spreadsheets and word processors copy a picture of the text along with it.
    if (!event.clipboardData || event.clipboardData.types.includes("text/plain")) return;
    for (const file of event.clipboardData.files) {
      if (file.type.startsWith("image/")) void imageChip(file).then((chip) => this.attach(chip));
    }
  }

  private send(): void {
    const text = this.input.value.trim();
    if (this.submit.disabled) return;
    send({ type: "prompt", draft: { text, chips: this.chips } });
    this.lastSent = text;
    this.input.value = "";
    this.setChips([]);
    this.menu.close();
    this.focus();
    this.onSend();
  }

  private setChips(chips: Chip[]): void {
    this.chips = chips;
    fill(this.chipRow, ...chips.map((chip) => this.removable(chip)));
    this.save();
  }

  private removable(chip: Chip): HTMLElement {
    const remove = iconButton("close", `Remove ${chip.label}`, () => {
      this.setChips(this.chips.filter((each) => each !== chip));
      this.focus();
    });
    const picture =
      chip.kind === "image"
        ? el("img", { src: `data:${chip.mediaType};base64,${chip.base64}`, alt: "" })
        : icon("file");
    return el("span", "chip", picture, clipped(chip.label), remove);
  }

  /** The draft outlasts a reload. One with an image is too large to write at every key, so that waits for a pause. */
  private save(): void {
    const write = () => host.setState({ text: this.input.value, chips: this.chips });
    clearTimeout(this.saving);
    if (this.chips.some(({ kind }) => kind === "image")) this.saving = setTimeout(write, SAVE_MS);
    else write();
    this.submit.disabled = !this.input.value.trim() && !this.chips.length;
  }
}

function picker(command: string, title: string): HTMLButtonElement {
  const element = button("picker", run(command));
  element.title = title;
  return element;
}

function label(element: HTMLElement, text: string): void {
  element.hidden = !text;
  fill(element, clipped(text), icon("chevron-down"));
}

function imageChip(file: File): Promise<Chip> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => {
      const url = reader.result as string;
      resolve({ kind: "image", label: file.name, mediaType: file.type, base64: url.slice(url.indexOf(",") + 1) });
    };
    reader.readAsDataURL(file);
  });
}
