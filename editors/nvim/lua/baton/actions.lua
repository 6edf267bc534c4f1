-- What the chat's keys and a document's code lenses do. Each runs as a task.
local approval = require("baton.approval")
local chat = require("baton.chat")
local server = require("baton.server")
local session = require("baton.session")
local state = require("baton.state")
local status = require("baton.status")
local task = require("baton.task")
local transcript = require("baton.transcript")

local api = vim.api
local M = { lens_commands = {} }

local function finish(result)
  if result.session and result.session ~= state.id then session.load(result.session) end
  chat.say(result.message .. (result.status == "preview" and "\n:Baton accept · :Baton discard" or ""))
end

---Runs one of the server's commands, whether it came from `:Baton` or from a code lens.
function M.execute(command, argument)
  local result = server.call("workspace/executeCommand", { command = command, arguments = { argument } })
  local settled = command == "baton.accept" and result.status == "done" or result.status == "discarded"
  if settled then require("baton.documents").close(argument.uri) end
  finish(result)
end

for _, name in ipairs({ "baton.accept", "baton.discard", "baton.continue" }) do
  M.lens_commands[name] = function(lens) task.run(M.execute, name, lens.arguments[1]) end
end

---A prompt that the server does not take goes back to where it can be sent again.
function M.prompt(text)
  local params = { text = text, attachments = state.attachments }
  state.attachments = {}
  status.refresh()
  vim.tbl_map(transcript.scroll_to_end, vim.fn.win_findbuf(transcript.buffer()))
  local failure, result
  params.session, failure = session.try_ensure()
  if not failure then
    result, failure = server.try("baton/session/prompt", params)
  end
  if not failure then return result.status and finish(result) end
  local blank = vim.deep_equal(api.nvim_buf_get_lines(chat.prompt_buffer(), 0, -1, false), { "" })
  api.nvim_buf_set_lines(chat.prompt_buffer(), 0, blank and 1 or 0, false, vim.split(text, "\n"))
  vim.list_extend(state.attachments, params.attachments)
  status.refresh()
  chat.fail(failure.message)
end

local function send()
  if vim.fn.complete_info({ "selected" }).selected >= 0 then
    return api.nvim_feedkeys(vim.keycode("<C-y>"), "ni", false)
  end
  local text = table.concat(api.nvim_buf_get_lines(0, 0, -1, false), "\n")
  if not text:find("%S") then return state.question and approval.review() end
  vim.go.undolevels = vim.go.undolevels -- starts a new undo step, so that `u` brings the prompt back
  api.nvim_buf_set_lines(0, 0, -1, false, {})
  M.prompt(text)
end

function M.cancel() return status.activity() and server.call("baton/session/cancel") end

local function open()
  local entry = transcript.under_cursor().update.entry
  if entry then session.call("open", { entry = entry }) end
end

local function undo()
  local block = transcript.under_cursor()
  if block.kind == "compaction" then chat.say(session.call("undo", { entry = block.update.entry }).message) end
end

local function activate()
  local by_kind = { earlier = session.load_earlier, compaction = open, question = state.question and approval.review }
  return (by_kind[transcript.under_cursor().kind] or transcript.toggle)()
end

function M.map_keys(buf, filetype)
  local function map(mode, key, description, job)
    require("baton.windows").map(buf, mode, key, description, function() task.run(job) end)
  end
  approval.map_keys(buf)
  map("n", "<Esc>", "cancel", M.cancel)
  map("n", "g?", "help", function() vim.cmd("botright help baton-keys") end)
  if filetype == "batonprompt" then return map({ "n", "i" }, "<CR>", "send", send) end
  map("n", "<CR>", "unfold, open or review", activate)
  map("n", "za", "fold or unfold", transcript.toggle)
  map("n", "o", "open in full", open)
  map("n", "u", "undo this compaction", undo)
  map("n", "i", "write a prompt", function() vim.cmd("Baton chat") end)
  map("n", "q", "close", chat.close)
end

return M
