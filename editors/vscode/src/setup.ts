// The guided way to a first model.

import * as vscode from "vscode";
import type { Server } from "./server";
import type { Session } from "./session";
import type { Settings } from "./settings";
import { ask, pick, Problem, say, some, withoutLinks } from "./ui";

const PROVIDERS = [
  { label: "Anthropic", api: "anthropic", url: "https://api.anthropic.com/v1" },
  { label: "OpenAI", api: "openai-responses", url: "https://api.openai.com/v1" },
  { label: "Gemini", api: "openai-chat", url: "https://generativelanguage.googleapis.com/v1beta/openai" },
  { label: "OpenRouter", api: "openai-chat", url: "https://openrouter.ai/api/v1" },
  { label: "DeepSeek", api: "openai-chat", url: "https://api.deepseek.com/v1" },
  { label: "Ollama", api: "openai-chat", url: "http://localhost:11434/v1", editable: true },
  { label: "llama.cpp", api: "openai-chat", url: "http://localhost:8080/v1", editable: true },
  { label: "Another OpenAI-compatible server", api: "openai-chat", url: "", editable: true },
];
// These describe one model or hold one server's key, so they must not carry over to the next.
const STALE = [
  "apiKeyEnv",
  "command",
  "contextWindow",
  "maxOutputTokens",
  "reasoning",
  "snapcompact",
  "nativeCompaction",
];

const TITLE = "Set up a model";
const LISTING = { location: vscode.ProgressLocation.Notification, title: "Asking the server for its models" };

type Model = { api?: string; baseUrl: string; name: string };
/** What the server said when it was asked for its models with a key. An empty key keeps the present one. */
type Trial = { key: string; rows: vscode.QuickPickItem[]; failure?: Problem };

export async function setUpModel(settings: Settings, server: Server, session: Session, asked?: unknown): Promise<void> {
  if (isKeyOnly(asked)) return mendKey(settings, server);
  const providers = PROVIDERS.map((each) => ({ ...each, description: each.url }));
  const { api, url, editable } = await pick(TITLE, providers);
  const baseUrl = editable ? await askAddress(url) : url;
  const trial = await tryKeys(settings, server, TITLE, { api, baseUrl });
  const name = await chooseName(trial);

  if (trial.key) await settings.storeKey(baseUrl, trial.key);
  await store({ baseUrl, api, name });
  // The session may have been given another model or agent, which it would otherwise keep.
  await session.open();
  if (!session.state?.readOnly) await session.request("session/setModel", { model: "" });
  void report(trial, "The model is set up.");
}

/** After a key was refused. Everything else about the model and the session stays as it is. */
async function mendKey(settings: Settings, server: Server): Promise<void> {
  const model = vscode.workspace.getConfiguration("baton.model");
  const baseUrl = model.get<string>("baseUrl");
  if (settings.endpoints().length > 1) return setKey(settings);
  if (!baseUrl || model.get("apiKeyEnv")) {
    await server.request("settings/open");
    return say({ message: "The key is apiKey here, or comes from a variable, which VS Code reads as it starts." });
  }
  const trial = await tryKeys(settings, server, "Set the key", { api: model.get<string>("api") || undefined, baseUrl });
  if (trial.key) await settings.storeKey(baseUrl, trial.key);
  void report(trial, "The key is saved. Retry to go on.");
}

/** Asks again after a refusal. A key may lack only the right to list models, so the user can insist on one. */
async function tryKeys(settings: Settings, server: Server, title: string, to: Omit<Model, "name">): Promise<Trial> {
  for (let last: Trial | undefined; ;) {
    const hint = last
      ? "Enter another key, or the same again to keep it"
      : "Leave empty to keep the present key, or if none is needed";
    const key = await askKey(title, to.baseUrl, hint, last?.failure);
    if (key === last?.key) return last;
    const model = { ...to, apiKey: key || (await settings.storedKey(to.baseUrl)) };
    try {
      const { models } = await vscode.window.withProgress(LISTING, () => server.request("models/served", { model }));
      return { key, rows: models.map(({ name, detail }) => ({ label: name, description: detail })) };
    } catch (failure) {
      if (!(failure instanceof Problem)) throw failure;
      last = { key, rows: [], failure };
      if (!failure.actions.some(({ argument }) => isKeyOnly(argument))) return last;
    }
  }
}

function isKeyOnly(argument: unknown): boolean {
  return argument instanceof Object && "keyOnly" in argument;
}

function askAddress(value: string): Promise<string> {
  return ask({
    title: TITLE,
    prompt: "The server's address, which usually ends in /v1",
    value,
    validateInput: (url) =>
      /^https?:\/\/./i.test(url.trim()) && URL.canParse(url) ? "" : "Start with http:// or https://",
  });
}

/** From the server's list if it has one. It may also be down, or serve more models than it lists. */
async function chooseName({ rows, failure }: Trial): Promise<string> {
  const other = { label: "$(edit) Another model…", alwaysShow: true };
  const chosen = rows.length ? await pick(TITLE, [...rows, other], "Choose a model") : other;
  if (chosen !== other) return chosen.label;
  const why = failure ? `. Its list could not be read: ${withoutLinks(failure.message)}` : "";
  const prompt = `The model's name, as the server spells it${why}`;
  return ask({ title: TITLE, prompt, validateInput: (text) => (text.trim() ? "" : "Enter a name") });
}

async function store(model: Model): Promise<void> {
  const stored = vscode.workspace.getConfiguration("baton.model");
  if (stored.get("name") !== model.name || stored.get("baseUrl") !== model.baseUrl) {
    const stale = STALE.filter((field) => stored.inspect(field)?.globalValue !== undefined);
    for (const field of stale) await stored.update(field, undefined, true);
  }
  for (const [field, value] of Object.entries(model)) await stored.update(field, value, true);
}

async function report({ failure }: Trial, success: string): Promise<void> {
  const check = await (failure
    ? vscode.window.showWarningMessage(`Saved, but it may not work: ${withoutLinks(failure.message)}`, "Check Setup")
    : vscode.window.showInformationMessage(success, "Check Setup"));
  if (check) await vscode.commands.executeCommand("baton.server.doctor");
}

export async function setKey(settings: Settings): Promise<void> {
  const title = "Set or remove an API key";
  const endpoints = some(settings.endpoints(), "A key is stored for one address. Run “Baton: Set Up a Model” first.");
  const rows = endpoints.map((label) => ({ label }));
  const { label } = await pick(title, rows);
  await settings.storeKey(label, await askKey(title, label, "Leave empty to remove the stored key"));
}

function askKey(title: string, endpoint: string, placeHolder: string, refusal?: Problem): Promise<string> {
  const prompt = refusal
    ? withoutLinks(refusal.message)
    : `The API key. It is kept in VS Code's secret storage, and sent only to ${endpoint}`;
  return ask({ title, prompt, placeHolder, password: true });
}
