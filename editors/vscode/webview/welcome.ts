// What a chat offers while it is empty, or while nobody can answer in it.

import type { Offers } from "../src/messages";
import type { Agent, State } from "../src/protocol";
import { button, type Child, el, icon, run, send } from "./dom";

export function canAnswer({ agent, model }: State): boolean {
  return agent !== "" || model !== "";
}

export function welcome(state: State, offers?: Offers): Child {
  const gone = offers?.agents.find(({ title, ready }) => title === state.agent && !ready);
  if (canAnswer(state) && !gone) return el("div", "welcome", ...ready(), offers && pluginOffer(offers));
  return offers && el("div", "welcome", ...firstRun(offers, gone), pluginOffer(offers));
}

/** For a session that has a conversation already, such as one that was started from a handoff. */
export function whoAnswers(offers: Offers): HTMLElement {
  return el("div", "card", el("div", "heading", icon("hubot"), "Who should go on with this?"), ...answerers(offers));
}

function ready(): Child[] {
  return [
    el("h2", "", "What shall we work on?"),
    el("p", "muted", "Baton compacts the context as it fills up. Nothing is lost, and you can undo it."),
    button("secondary", run("session.pick"), "Continue a session"),
    button("secondary", run("session.handoffOther"), "Hand off a session"),
  ];
}

function firstRun(offers: Offers, gone?: Agent): Child[] {
  const advice = offers.agents.some((agent) => agent.found && agent.name !== "baton")
    ? "An agent that you already use needs no key here. You can change to another at any point."
    : "Add a local or hosted model. Baton can also run Claude Code, Codex and other agents, once they are installed.";
  return [
    el("h2", "", "Who should answer?"),
    el("p", "muted", gone ? `${gone.title} cannot answer now. ${gone.detail}.` : advice),
    ...answerers(offers),
    el("p", "muted apart", "Or turn another agent's session into a handoff. That needs no model."),
    button("secondary", run("session.handoffOther"), "Hand off a session"),
  ];
}

function answerers({ agents }: Offers): HTMLElement[] {
  const hosted = agents.filter(({ name, found, ready }) => name !== "baton" && (found || ready));
  const choices = hosted.map((agent) => ({
    label: agent.ready ? `Chat with ${agent.title}` : `Set up ${agent.title}`,
    act: () => send({ type: "useAgent", agent }),
  }));
  choices.push({ label: "Set up a model", act: run("model.setUp") });
  return choices.map(({ label, act }, index) => button(index ? "secondary" : "primary", act, label));
}

function pluginOffer({ plugins }: Offers): Child {
  const titles = plugins.filter(({ found, state }) => found && state !== "installed").map(({ title }) => title);
  if (!titles.length) return false;
  const text = `Baton can also work inside ${new Intl.ListFormat("en-GB").format(titles)}, and bring back your words after a compaction. `;
  return el("p", "muted apart", text, button("link", run("agent.plugins"), "Install it there"));
}
