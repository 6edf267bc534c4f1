// How full the context is, under the prompt. It opens on the breakdown.

import type { Usage } from "../src/protocol";
import { button, el, fill, icon, run } from "./dom";

const NEAR_THRESHOLD = 0.9;

export class Meter {
  private readonly bar = el("span", "bar");
  private readonly label = el("span", "label");
  private readonly quota = el("span", { className: "quota", role: "status" });
  private readonly shares = el("dl");
  private readonly limits = el("dl", "limits muted");
  private readonly spent = el("p", "spent muted");
  readonly element = el(
    "details",
    "meter",
    el("summary", "", this.bar, this.label, this.quota),
    this.shares,
    this.limits,
    this.spent,
    el(
      "div",
      "actions writes",
      button("link", run("session.compact"), "Compact now"),
      button("link", run("session.handoff"), "Hand off"),
    ),
  );

  show({ used, size, threshold, label, breakdown, spent, quota }: Usage): void {
    const share = (tokens: number) => `${size ? Math.min(100, (100 * tokens) / size) : 0}%`;
    this.bar.style.setProperty("--used", share(used));
    this.bar.style.setProperty("--threshold", share(threshold));
    this.bar.classList.toggle("marked", threshold > 0);
    this.bar.classList.toggle("near", threshold > 0 && used >= threshold * NEAR_THRESHOLD);
    this.label.textContent = label;
    fill(this.quota, quota && icon("warning"), quota);
    this.spent.textContent = spent && `So far: ${spent}`;
    fill(this.shares, ...breakdown.flatMap(({ name, tokens }) => row(name, tokens)));
    fill(this.limits, ...row("Compacts at", threshold), ...row("Context window", size));
  }
}

function row(name: string, tokens: number): HTMLElement[] {
  return tokens ? [el("dt", "", name), el("dd", "", tokens.toLocaleString())] : [];
}
