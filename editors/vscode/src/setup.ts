// The guided way to a first model.

import * as vscode from "vscode";
import type { Settings } from "./settings";
import { ask, pick, some } from "./ui";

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

export async function setUpModel(settings: Settings): Promise<void> {
  const title = "Set up a model";
  const provider = await pick(
    title,
    PROVIDERS.map((each) => ({ ...each, description: each.url })),
  );
  const baseUrl = provider.editable
    ? await ask({
        title,
        prompt: "The server's address, which usually ends in /v1",
        value: provider.url,
        validateInput: (url) =>
          /^https?:\/\/./i.test(url.trim()) && URL.canParse(url) ? "" : "Start with http:// or https://",
      })
    : provider.url;
  const name = await ask({
    title,
    prompt: "The model's name, as the server spells it",
    validateInput: (text) => (text.trim() ? "" : "Enter a name"),
  });
  const key = await askKey(title, baseUrl, "Leave empty to keep the present key, or if none is needed");
  if (key) await settings.storeKey(baseUrl, key);

  const model = vscode.workspace.getConfiguration("baton.model");
  const same = model.get("name") === name && model.get("baseUrl") === baseUrl;
  for (const field of same ? [] : STALE) {
    if (model.inspect(field)?.globalValue !== undefined) await model.update(field, undefined, true);
  }
  for (const [field, value] of Object.entries({ baseUrl, api: provider.api, name }))
    await model.update(field, value, true);
  void vscode.window.showInformationMessage("The model is set up.", "Check Setup").then((check) => {
    if (check) void vscode.commands.executeCommand("baton.server.doctor");
  });
}

export async function setKey(settings: Settings): Promise<void> {
  const title = "Set or remove an API key";
  const endpoints = some(settings.endpoints(), "A key is stored for one address. Run “Baton: Set Up a Model” first.");
  const { label } = await pick(
    title,
    endpoints.map((label) => ({ label })),
  );
  await settings.storeKey(label, await askKey(title, label, "Leave empty to remove the stored key"));
}

function askKey(title: string, endpoint: string, placeHolder: string): Promise<string> {
  const prompt = `The API key. It is kept in VS Code's secret storage, and sent only to ${endpoint}`;
  return ask({ title, prompt, placeHolder, password: true });
}
