-- Starts `baton serve` when it is first needed, talks to it, and starts it again if it dies.
local chat = require("baton.chat")
local config = require("baton.config")
local task = require("baton.task")

local M = {}

local CRASH_LOOP_MS = 30000 -- a second crash within this time waits for the user
local STOP_MS = 3000
local client ---@type vim.lsp.Client?
local ready, on_stop, last_crash = false, nil, -math.huge
local queue, pending = {}, {} -- the tasks that wait for the server to be ready, and for its answers

---JSON's null arrives as vim.NIL, which is true.
local function without_nulls(value)
  if type(value) == "table" then return vim.tbl_map(without_nulls, value) end
  if value ~= vim.NIL then return value end
end

---Neovim runs the handler of a request in a coroutine, so it can wait.
local function on_request(handle)
  return function(_, params, context)
    task.pause()
    return handle(without_nulls(params), context) or vim.NIL
  end
end

local function on_notification(handle)
  return function(...) task.run(on_request(handle), ...) end
end

local function show_message(params) chat.say(params.message, ({ "error", "warning" })[params.type]) end

local function handlers()
  local buffers = require("baton.buffers")
  return {
    ["baton/session/update"] = on_notification(require("baton.session").on_update),
    ["window/showMessage"] = on_notification(show_message),
    ["$/progress"] = on_notification(require("baton.status").on_progress),
    ["baton/session/requestPermission"] = on_request(require("baton.approval").ask),
    ["baton/editor/read"] = on_request(buffers.read),
    ["baton/editor/save"] = on_request(buffers.save),
    ["baton/editor/diagnostics"] = on_request(buffers.diagnostics),
    ["workspace/applyEdit"] = on_request(buffers.apply_edit),
    ["window/showDocument"] = on_request(require("baton.documents").show),
  }
end

local function send(method, params)
  return task.wait(function(resume)
    pending[resume] = true
    assert(client):request(method, next(params or {}) and params or vim.empty_dict(), function(failure, result)
      pending[resume] = nil
      resume(without_nulls(result), failure)
    end)
  end)
end

local function on_init(started)
  require("baton.session").on_connect(started.root_dir, send)
  ready = client == started
  while ready and queue[1] do
    table.remove(queue, 1)()
  end
end

local function on_exit(code, signal)
  task.pause()
  if vim.v.exiting ~= vim.NIL then return end
  local waiting, was_ready, stopped = vim.list_extend(vim.tbl_keys(pending), queue), ready, on_stop
  client, ready, on_stop, queue, pending = nil, false, nil, {}, {}
  require("baton.session").on_disconnect()
  vim.tbl_map(function(resume) resume(nil, {}) end, waiting)
  if stopped then return stopped() end
  local news = ("The Baton server stopped (%s)"):format(signal ~= 0 and "signal " .. signal or "exit code " .. code)
  local again = was_ready and vim.uv.now() - last_crash > CRASH_LOOP_MS
  last_crash = vim.uv.now()
  if not again then return chat.say(news .. ". See :checkhealth baton, then run :Baton restart", "error") end
  if M.connect() then chat.say(news .. " and was started again.", "warning") end
end

---@return vim.lsp.Client? client It may not be ready yet.
function M.start()
  if client then return client end
  local program, problem = config.program()
  if not program then return chat.say(problem, "error") end
  local options, mistakes = config.get()
  vim.tbl_map(function(mistake) chat.say(mistake, "warning") end, mistakes)
  local id = vim.lsp.start({
    name = "baton",
    cmd = { program, "serve" },
    root_dir = vim.fn.getcwd(),
    init_options = { editor = true, settings = options.settings },
    handlers = handlers(),
    commands = require("baton.actions").lens_commands,
    on_init = function(started) task.run(on_init, started) end,
    on_exit = vim.schedule_wrap(function(...) task.run(on_exit, ...) end),
  }, { attach = false, reuse_client = function() return false end })
  client = id and vim.lsp.get_client_by_id(id)
  -- At once: Neovim stops syncing, for good, a buffer that is edited while it has no client.
  if client then require("baton.documents").attach_all() end
  return client
end

---Waits for the server, starting it if need be.
---@return vim.lsp.Client? client nil if it cannot start, which the user has been told
function M.connect()
  if M.start() and not ready then task.wait(function(resume) table.insert(queue, resume) end) end
  return client
end

---@return any result
---@return {code?: integer, message?: string}? failure It has no message if the user has been told already.
function M.try(method, params)
  if not M.connect() then return nil, {} end
  return send(method, params)
end

---A request whose failure is shown and ends the task.
function M.call(method, params)
  local result, failure = M.try(method, params)
  if failure then chat.fail(failure.message) end
  return result
end

function M.send_settings()
  local settings = { baton = config.get().settings }
  if client and ready then client:notify("workspace/didChangeConfiguration", { settings = settings }) end
end

function M.restart()
  if client then
    client:stop()
    vim.defer_fn(client.rpc.terminate, STOP_MS)
    task.wait(function(resume) on_stop = resume end)
  end
  if M.connect() then chat.say("The Baton server was restarted.") end
end

return M
