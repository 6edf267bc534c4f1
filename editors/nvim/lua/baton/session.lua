-- The session on show: loading it, and applying the server's updates.
local approval = require("baton.approval")
local chat = require("baton.chat")
local server = require("baton.server")
local state = require("baton.state")
local status = require("baton.status")
local task = require("baton.task")
local transcript = require("baton.transcript")

local M = {}

local LOCKED = -32001
local fields = { usage_update = "usage", state_update = "session" }
local workspace, switching

local function apply(update)
  if not fields[update.sessionUpdate] then return transcript.apply(update) end
  state[fields[update.sessionUpdate]] = update
  transcript.refresh()
  status.refresh()
end

function M.on_update(params)
  local update, kind = params.update, params.update.sessionUpdate
  if params.sessionId ~= state.id then return end
  approval.on_update(update)
  apply(update)
  if kind == "notice" and not chat.window() then chat.say(update.text, update.level) end
  if kind == "tool_call_update" then vim.tbl_map(require("baton.buffers").reload, vim.api.nvim_list_bufs()) end
  if kind == "compaction" then status.emit("Compaction", update) end
end

---@param view? {session: string, updates: table[], before?: integer} Without one, no session is on show.
function M.show(view)
  approval.withdraw()
  state.id, state.before, state.session, state.usage = view and view.session, view and view.before, {}, nil
  transcript.clear()
  vim.tbl_map(apply, view and view.updates or { { sessionUpdate = "state_update" } })
  transcript.draw()
  status.emit("Session")
end

---Shows the view that a request returns, and lets other windows have the session that was on show.
---@return string? locked Why it did not, if another process writes that session.
local function switch(method, params)
  local leaves_work = params.session ~= state.id and (state.session.state or "idle") ~= "idle"
  if leaves_work then task.confirm("This session is still working.", "Stop it and leave") end
  switching = true
  local view, failure = server.try(method, params)
  switching = false
  if failure then return failure.code == LOCKED and failure.message or chat.fail(failure.message) end
  local old = state.id
  chat.open()
  M.show(view)
  if old and old ~= view.session then server.try("baton/session/close", { session = old }) end
end

function M.create() switch("baton/session/new", {}) end

---@param session string A Baton session's id, or the path of any agent's log.
function M.load(session)
  local locked = switch("baton/session/load", { session = session })
  if not locked then return end
  local function describe(mode) return mode == "fork" and "Go on in a copy" or "Open it read-only" end
  switch("baton/session/load", { session = session, mode = task.select({ "fork", "read" }, locked, describe) })
end

---The id of the session on show, or else of a new one; or nil and the failure.
function M.try_ensure()
  if not server.connect() then return nil, {} end
  while switching do -- what is asked for now is meant for the session that is opening
    task.wait(function(resume) vim.defer_fn(resume, 20) end)
  end
  if state.id then return state.id end
  local view, failure = server.try("baton/session/new")
  if view and not state.id then M.show(view) end
  return state.id, failure
end

function M.ensure()
  local id, failure = M.try_ensure()
  return failure and chat.fail(failure.message) or id
end

---A request, named without its `baton/session/`, about the session on show.
function M.call(name, params)
  return server.call("baton/session/" .. name, vim.tbl_extend("keep", params or {}, { session = M.ensure() }))
end

function M.load_earlier()
  local id, before = state.id, state.before
  local page = M.call("history", { before = before })
  if state.id ~= id or state.before ~= before then return end
  state.before = page.before
  transcript.prepend(page.updates)
end

---Brings a new server to the session on show, with `send`, before any other request reaches it.
function M.on_connect(root, send)
  local moved = root ~= workspace
  workspace = root
  if not state.id then return end
  if moved then return M.show(send("baton/session/new")) end
  local mode = state.session.readOnly and "read" or "write"
  local view, failure = send("baton/session/load", { session = state.id, mode = mode })
  if failure and not failure.message then return end -- this server has stopped too
  local problem = failure and not transcript.is_empty() and failure.message -- an empty session is not kept
  M.show(view or send("baton/session/new"))
  if problem then chat.say(problem, "error") end
end

function M.on_disconnect()
  state.progress, state.session.state, state.session.queued = {}, "idle", {}
  approval.withdraw()
end

return M
