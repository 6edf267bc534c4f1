// Carries out the buttons that the server puts on errors and notices.

import * as vscode from "vscode";
import type { Action, Screen } from "./protocol";

const SCREENS: Record<Screen, string> = {
  setUpModel: "baton.model.setUp",
  chooseModel: "baton.model.pick",
  chooseAgent: "baton.agent.pick",
  chooseMode: "baton.agent.mode",
  chooseSession: "baton.session.pick",
  rewind: "baton.session.rewind",
  recall: "baton.session.recall",
};

export async function perform({ screen, prompt, command, argument }: Action): Promise<void> {
  if (screen) await openScreen(screen, argument);
  else if (prompt) await vscode.commands.executeCommand("baton.chat.send", prompt);
  else if (command) await vscode.commands.executeCommand(command, argument);
}

export async function openScreen(screen: Screen, argument?: string | object): Promise<void> {
  await vscode.commands.executeCommand(SCREENS[screen], argument);
}
