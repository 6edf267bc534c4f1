// Claude Code shows nothing that a command hook prints at the limit, so this one runs inside it.
export function register(on) {
  on("classic.StopFailure", async ($, event, next) => {
    if (event.error === "rate_limit" && !event.agent_id) {
      await $.ui.log("To go on in another agent now, run `baton` in this folder.");
    }
    return next(event);
  });
}
