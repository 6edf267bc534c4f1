// Choosing who answers: the agent, its model and its mode.

import * as vscode from "vscode";
import { openScreen } from "./actions";
import type { Agent, Choice } from "./protocol";
import type { Session } from "./session";
import { ask, pick, pickOrPress, propose, say, some, ticked } from "./ui";

const PREVIEW = { iconPath: new vscode.ThemeIcon("eye"), tooltip: "Preview what it would be sent" };

export async function pickAgent(session: Session): Promise<void> {
  const { agents } = await session.request("session/agents");
  const readyFirst = agents.toSorted((a, b) => Number(b.ready) - Number(a.ready));
  const rows = readyFirst.map((agent) => ({
    label: ticked(agent.title, agent.current),
    description: agent.detail,
    buttons: agent.ready && !agent.current && !session.empty ? [PREVIEW] : [],
    agent,
  }));
  const hint = session.empty ? "Who should answer?" : "It takes over this conversation, with a handoff";
  const { item, byButton } = await pickOrPress("Choose an agent", rows, hint);
  if (byButton) await session.request("session/previewAgent", { agent: item.agent.name });
  else await useAgent(session, item.agent);
}

export async function useAgent(session: Session, agent: Agent): Promise<void> {
  if (!agent.ready && agent.install) await offerInstall(agent);
  else await session.request("session/setAgent", { agent: agent.name });
}

async function offerInstall({ title, install }: Agent): Promise<void> {
  const detail = `This command downloads and installs it:\n\n${install}\n\nWhen it has finished, choose ${title} again.`;
  const answer = await propose(`Baton needs a program to run ${title}`, detail, "Run in Terminal", "Copy");
  if (answer === "Copy") {
    await vscode.env.clipboard.writeText(install);
    return;
  }
  const terminal = vscode.window.createTerminal(`Set up ${title}`);
  terminal.show();
  terminal.sendText(install);
}

export async function pickModel(session: Session): Promise<void> {
  const title = "Choose a model";
  const { models } = await session.request("session/models");
  const rows = models.map(rowFor);
  if (session.state?.agent) {
    const { name } = await pick(title, some(rows, `${session.state.agent} offers no choice of model.`));
    await session.request("session/setModel", { model: name });
    return;
  }
  const other = { label: "$(edit) Another model on the same server…", alwaysShow: true, name: "" };
  const setUp = { label: "$(gear) Set up a model…", alwaysShow: true, name: "" };
  const chosen = rows.length ? await pick(title, [...rows, other, setUp]) : setUp;
  if (chosen === setUp) return openScreen("setUpModel");
  const model = chosen === other ? await ask({ title, prompt: "The model's name" }) : chosen.name;
  if (model) await session.request("session/setModel", { model });
}

export async function pickMode(session: Session): Promise<void> {
  const { modes } = await session.request("session/modes");
  const { name } = await pick("Choose a mode", some(modes.map(rowFor), "This agent has no modes."));
  say(await session.request("session/setMode", { mode: name }));
}

function rowFor({ name, title, detail, current }: Choice): vscode.QuickPickItem & { name: string } {
  return { label: ticked(title || name, current), description: detail, name };
}
