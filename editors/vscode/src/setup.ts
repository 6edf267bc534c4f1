// The guided way to a first model.

import * as vscode from "vscode";
import type { Server } from "./server";
import type { Session } from "./session";
import type { Settings } from "./settings";
import { ask, pick, Problem, some, withoutLinks } from "./ui";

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

type Model = { api: string; baseUrl: string; name: string };

export async function setUpModel(settings: Settings, server: Server, session: Session): Promise<void> {
  const providers = PROVIDERS.map((each) => ({ ...each, description: each.url }));
  const { api, url, editable } = await pick(TITLE, providers);
  const baseUrl = editable ? await askAddress(url) : url;
  const newKey = await askKey(TITLE, baseUrl, "Leave empty to keep the present key, or if none is needed");
  const apiKey = newKey || (await settings.storedKey(baseUrl));
  const name = await chooseName(server, { api, baseUrl, apiKey });

  if (newKey) await settings.storeKey(baseUrl, newKey);
  await store({ baseUrl, api, name });
  // The session may have been given another model or agent, which it would otherwise keep.
  await session.open();
  if (!session.state?.readOnly) await session.request("session/setModel", { model: "" });
  void offerCheck();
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
async function chooseName(server: Server, model: object): Promise<string> {
  let prompt = "The model's name, as the server spells it";
  try {
    const { models } = await vscode.window.withProgress(LISTING, () => server.request("models/served", { model }));
    const rows = models.map(({ name, detail }) => ({ label: name, description: detail }));
    const other = { label: "$(edit) Another model…", alwaysShow: true };
    const chosen = rows.length ? await pick(TITLE, [...rows, other], "Choose a model") : other;
    if (chosen !== other) return chosen.label;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    prompt += `. Its list could not be read: ${withoutLinks(error.message)}`;
  }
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

async function offerCheck(): Promise<void> {
  const check = await vscode.window.showInformationMessage("The model is set up.", "Check Setup");
  if (check) await vscode.commands.executeCommand("baton.server.doctor");
}

export async function setKey(settings: Settings): Promise<void> {
  const title = "Set or remove an API key";
  const endpoints = some(settings.endpoints(), "A key is stored for one address. Run “Baton: Set Up a Model” first.");
  const rows = endpoints.map((label) => ({ label }));
  const { label } = await pick(title, rows);
  await settings.storeKey(label, await askKey(title, label, "Leave empty to remove the stored key"));
}

function askKey(title: string, endpoint: string, placeHolder: string): Promise<string> {
  const prompt = `The API key. It is kept in VS Code's secret storage, and sent only to ${endpoint}`;
  return ask({ title, prompt, placeHolder, password: true });
}
