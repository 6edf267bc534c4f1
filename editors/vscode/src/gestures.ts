// Keeps one gesture from answering two questions. The extension uses it for keys, and the webview for clicks.

/** Longer than the gap in a double click, and than the usual wait before a held key repeats. */
export const PAUSE_MS = 750;

/**
 * A question can appear within milliseconds of the last answer, under the same pointer or the same held key.
 * So an answer counts only after a pause in which no question appeared and no answer was tried.
 */
export class GestureGuard {
  private ready = false;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(private readonly onChange?: (ready: boolean) => void) {}

  /** Call this when a question appears. */
  restart(): void {
    clearTimeout(this.timer);
    this.set(false);
    this.timer = setTimeout(() => this.set(true), PAUSE_MS);
  }

  /** Whether an answer that is given now counts. Either way the pause starts again. */
  accepts(): boolean {
    const wasReady = this.ready;
    this.restart();
    return wasReady;
  }

  private set(ready: boolean): void {
    this.ready = ready;
    this.onChange?.(ready);
  }
}
