// Recall: searching the project's sessions as one types, and asking which of them changed a file.

import * as vscode from "vscode";
import type { Hit, Recalled } from "./protocol";
import type { Server } from "./server";
import type { Session } from "./session";
import { literal, messageOf, pick, some } from "./ui";

type Row = vscode.QuickPickItem & { hit?: Hit };

const PAUSE = 150; // milliseconds after a keystroke
const AGAIN = 1500; // milliseconds between searches while older sessions are being indexed
const EVERYWHERE = { iconPath: new vscode.ThemeIcon("filter"), tooltip: "Search only the open session's thread" };
const THREAD = { iconPath: new vscode.ThemeIcon("filter-filled"), tooltip: "Search every session of this project" };

export async function recall(server: Server, session: Session, words = ""): Promise<void> {
  const picker = vscode.window.createQuickPick<Row>();
  // The server has ranked the rows. VS Code would move up those whose label has the typed letters.
  Object.assign(picker, { sortByLabel: false, keepScrollPosition: true });
  picker.placeholder = "Search what was said and done, in plain words";
  picker.value = words;
  let inThread = false;
  let asked = 0;
  let timer: NodeJS.Timeout | undefined;

  function schedule(delay: number): void {
    clearTimeout(timer);
    const turn = ++asked;
    picker.title = inThread ? "Recall in this thread" : "Recall in this project";
    picker.buttons = [inThread ? THREAD : EVERYWHERE];
    picker.busy = Boolean(picker.value.trim());
    if (picker.busy) timer = setTimeout(() => void search(turn), delay);
    else picker.items = [];
  }

  async function search(turn: number): Promise<void> {
    const found = await ask().catch((error): Recalled => ({ hits: [], notices: [messageOf(error)], waiting: 0 }));
    if (turn !== asked) return;
    const active = picker.activeItems[0]?.hit;
    const rows = rowsOf(found, "Nothing matches");
    const stays = picker.items.indexOf(picker.activeItems[0] as Row) > 0;
    picker.items = rows;
    const same = rows.filter(({ hit }) => stays && hit?.id === active?.id && hit?.text === active?.text);
    if (same.length) picker.activeItems = same;
    picker.busy = false;
    if (found.waiting) schedule(AGAIN);
  }

  async function ask(): Promise<Recalled> {
    const scope = inThread ? await session.open() : "";
    return server.requestQuietly("session/recall", { query: picker.value, session: scope });
  }

  try {
    const chosen = await new Promise<Hit>((resolve, reject) => {
      picker.onDidChangeValue(() => schedule(PAUSE));
      picker.onDidTriggerButton(() => {
        inThread = !inThread;
        schedule(0);
      });
      picker.onDidChangeSelection(([row]) => row?.hit && resolve(row.hit));
      picker.onDidHide(() => reject(new vscode.CancellationError()));
      schedule(0);
      picker.show();
    });
    await open(server, chosen, picker.value);
  } finally {
    asked++;
    clearTimeout(timer);
    picker.dispose();
  }
}

export async function recallFile(server: Server, given: unknown): Promise<void> {
  const uri = given instanceof vscode.Uri ? given : vscode.window.activeTextEditor?.document.uri;
  const [file] = some(uri?.scheme === "file" ? [uri] : [], "Open a file first.") as [vscode.Uri];
  const name = vscode.workspace.asRelativePath(file);
  const found = server.request("session/recall", { path: file.fsPath });
  const rows = found.then((each) => rowsOf(each, "No session has changed it"));
  const { hit } = await pick(`Sessions that changed ${name}`, rows, "The request, and what came of it");
  if (hit) await open(server, hit);
}

function rowsOf({ hits, notices }: Recalled, none: string): Row[] {
  const remarks = notices.map((notice) => `$(info) ${literal(notice)}`);
  const rows = hits.map((hit) => ({
    label: literal(hit.snippet),
    detail: literal(hit.detail),
    hit,
  }));
  const notes = (hits.length || remarks.length ? remarks : [none]).map((label) => ({ label }));
  return [...rows, ...notes].map((row) => ({ ...row, alwaysShow: true }));
}

async function open(server: Server, { id, text }: Hit, query = ""): Promise<void> {
  await server.request("session/openHit", { id, text, query });
}
